use kafka_wire::records::{BatchBuilder, Batches, Compression, Marker, is_aborted};

use crate::support::*;

const P: i64 = 11;
const Q: i64 = 7;

fn data(producer: i64, offset: i64, mode: Compression) -> Vec<u8> {
    let plain = build_with(&rows([offset]), |builder| {
        builder.with_producer(producer, 0, 0).with_transactional(true)
    });
    compress(&plain, mode)
}

fn marker(producer: i64, offset: i64, marker: Marker) -> Vec<u8> {
    let mut buffer = [0; 100];
    let builder = BatchBuilder::new(&mut buffer).unwrap().with_base_offset(offset);
    let mut builder = builder.with_producer(producer, 0, -1);
    builder.push_marker(0, marker, 0).unwrap();
    builder.finish().bytes().to_vec()
}

/// The offsets that a consumer delivers, and where it fetches next.
fn consume(partition: &[u8], aborted: &[(i64, i64)]) -> (Vec<i64>, i64) {
    #[cfg(feature = "alloc")]
    let mut index = kafka_wire::records::AbortedIndex::new();
    #[cfg(feature = "alloc")]
    index.load(partition, aborted.iter().copied());

    let (mut delivered, mut next) = (vec![], 0);
    for batch in Batches::new(partition).map(Result::unwrap) {
        let skipped = is_aborted(batch.header(), partition, aborted.iter().copied());
        #[cfg(feature = "alloc")]
        assert_eq!(index.is_aborted(batch.header()), skipped);
        if !skipped && !batch.header().is_control() {
            delivered.extend(read(batch.bytes()).unwrap().iter().map(|row| row.offset));
        }
        next = batch.header().next_offset();
    }
    (delivered, next)
}

#[test]
fn read_committed_hides_aborted_data_whatever_the_order_of_the_list() {
    for mode in available_modes() {
        let partition = [
            marker(P, 0, Marker::Abort),
            data(P, 1, mode),
            marker(P, 2, Marker::Commit),
            data(P, 3, mode),
            marker(P, 4, Marker::Abort),
            data(P, 5, mode),
            marker(P, 6, Marker::Commit),
            data(Q, 7, mode),
            marker(Q, 8, Marker::Abort),
        ];
        assert_eq!(consume(&partition.concat(), &[(Q, 7), (P, 3)]), (vec![1, 5], 9));
        assert_eq!(consume(&partition.concat(), &[]), (vec![1, 3, 5, 7], 9));
    }
}

#[test]
fn only_a_marker_ends_a_transaction_even_an_emptied_one() {
    let abort = marker(P, 1, Marker::Abort);
    let mut emptied = abort[..61].to_vec();
    emptied[60] = 0;
    let mut other_kind = abort.clone();
    other_kind[69] = 9;
    for (control, expected) in [(emptied, vec![2]), (other_kind, vec![])] {
        let [before, after] = [0, 2].map(|offset| data(P, offset, Compression::None));
        assert_eq!(consume(&[before, reseal(control), after].concat(), &[(P, 0)]).0, expected);
    }
}

#[test]
fn any_window_of_interleaved_transactions_gives_exactly_the_committed_data() {
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut open: [Vec<i64>; 3] = Default::default();
        let (mut log, mut visible, mut aborted) = (vec![], vec![], vec![]);
        for offset in 0..33 {
            // The last three steps end whatever is still open.
            let producer = if offset < 30 { rng.i64(0..3) } else { offset - 30 };
            let pending = &mut open[producer as usize];
            log.push(match if offset < 30 { rng.u8(..6) } else { rng.u8(..2) } {
                0 => {
                    visible.append(pending);
                    marker(producer, offset, Marker::Commit)
                }
                1 => {
                    aborted.extend(pending.first().map(|&first| (producer, first, offset)));
                    pending.clear();
                    marker(producer, offset, Marker::Abort)
                }
                2 => {
                    visible.push(offset);
                    build_with(&rows([offset]), |builder| builder.with_producer(producer, 0, 0))
                }
                _ => {
                    pending.push(offset);
                    data(producer, offset, Compression::None)
                }
            });
        }
        let (from, to) = (rng.i64(0..15), rng.i64(15..=33));
        aborted.retain(|&(_, first, end)| end >= from && first < to);
        let mut listed: Vec<_> = aborted.iter().map(|&(id, first, _)| (id, first)).collect();
        rng.shuffle(&mut listed);
        visible.retain(|offset| (from..to).contains(offset));
        visible.sort_unstable();
        let partition = log[from as usize..to as usize].concat();
        assert_eq!(consume(&partition, &listed), (visible, to), "seed {seed}");
    }
}
