//! Without a group to do it, the deployment gives each partition to one consumer at a time.

use super::Check;
use super::context::Part;
use super::process::Command;
use super::world::World;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Placement {
    #[default]
    Free,
    Assigned(usize),
    /// The next consumer must wait for this one's last commit.
    Leaving(usize),
}

impl World {
    pub(super) fn place_partitions(&mut self) -> Check {
        for part in Part::all() {
            match self.placements[part.0] {
                Placement::Leaving(member) => {
                    let process = self.process(member).expect("its end would have freed it");
                    if !process.holds(part) && !process.application().owns(part) {
                        self.placements[part.0] = Placement::Free;
                        self.place(part)?;
                    }
                }
                Placement::Free if self.cx.log(part).is_some() => self.place(part)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn place(&mut self, part: Part) -> Check {
        let running = self.running();
        if running.is_empty() || self.cx.log(part).is_none() {
            return Ok(());
        }
        // If that one is closing it refuses, and its end frees the partition.
        let member = self.cx.noise.pick(&running);
        self.placements[part.0] = Placement::Assigned(member);
        self.command(member, Command::Assign(part))
    }

    pub(super) fn reassign(&mut self, part: Part) -> Check {
        let Placement::Assigned(member) = self.placements[part.0] else { return Ok(()) };
        self.placements[part.0] = Placement::Leaving(member);
        self.command(member, Command::Unassign(part))
    }

    pub(super) fn free_partitions_of(&mut self, member: usize) {
        for placement in &mut self.placements {
            if [Placement::Assigned(member), Placement::Leaving(member)].contains(placement) {
                *placement = Placement::Free;
            }
        }
    }
}
