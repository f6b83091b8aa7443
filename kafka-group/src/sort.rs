//! An unstable sort that needs no allocator, and little flash.

use core::cmp::Ordering;

/// `core`'s sort takes about 2 KiB of code for each comparison that it is used with.
#[inline]
pub(crate) fn by<T>(items: &mut [T], order: impl Fn(&T, &T) -> Ordering) {
    if cfg!(kafka_terse) { heapsort(items, &order) } else { items.sort_unstable_by(order) }
}

#[inline]
pub(crate) fn by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    by(items, |a, b| key(a).cmp(&key(b)));
}

fn heapsort<T>(items: &mut [T], order: &dyn Fn(&T, &T) -> Ordering) {
    let sink = |heap: &mut [T], mut parent: usize| loop {
        let children = 2 * parent + 1..heap.len().min(2 * parent + 3);
        match children.max_by(|&a, &b| order(&heap[a], &heap[b])) {
            Some(child) if order(&heap[parent], &heap[child]).is_lt() => {
                heap.swap(core::mem::replace(&mut parent, child), child);
            }
            _ => break,
        }
    };
    (0..items.len() / 2).rev().for_each(|parent| sink(items, parent));
    for end in (1..items.len()).rev() {
        items.swap(0, end);
        sink(&mut items[..end], 0);
    }
}

#[test]
fn the_small_sort_agrees_with_that_of_core() {
    let mut random = fastrand::Rng::with_seed(0);
    for len in 0..200 {
        let mut ours: std::vec::Vec<_> = (0..len).map(|_| random.u8(..50)).collect();
        let mut expected = ours.clone();
        expected.sort_unstable();
        heapsort(&mut ours, &u8::cmp);
        assert_eq!(ours, expected);
    }
}
