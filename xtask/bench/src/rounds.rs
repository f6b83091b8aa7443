//! What one contender cost in each round, and how steady that was.

/// A round's setting, such as a fetch size, is an index into the case's own table.
#[derive(Clone, Default)]
pub struct Rounds(Vec<(usize, f64)>);

/// How far the rounds with the best round's setting lie above it, as a part of its cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub rounds: usize,
    pub median: f64,
    pub worst: f64,
}

impl Rounds {
    /// For a case that has one setting.
    pub fn push(&mut self, cost: f64) {
        self.push_with(0, cost);
    }

    pub fn push_with(&mut self, setting: usize, cost: f64) {
        self.0.push((setting, cost));
    }

    /// The setting and the cost of the cheapest round.
    pub fn best(&self) -> (usize, f64) {
        self.0.iter().copied().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, f64::INFINITY))
    }

    /// Each of so many settings once, and from then on the best.
    pub fn next_setting(&self, settings: usize) -> usize {
        if self.0.len() < settings { self.0.len() } else { self.best().0 }
    }

    /// One round alone has none.
    pub fn spread(&self) -> Option<Spread> {
        let (setting, best) = self.best();
        let comparable = self.0.iter().filter(|round| round.0 == setting);
        let mut above: Vec<_> = comparable.map(|round| round.1 / best - 1.0).collect();
        above.sort_by(f64::total_cmp);
        let rounds = above.len();
        (rounds > 1).then(|| Spread {
            rounds,
            median: above[(rounds - 1) / 2].midpoint(above[rounds / 2]),
            worst: above[rounds - 1],
        })
    }
}
