//! Any bytes as the stream of the codec that the first byte picks, and as its plain input.

#![no_main]

use kafka_fuzz::check_text;
use kafka_wire::records::{
    Batch, BatchBuilder, BatchError, BatchHeader, Compression, Compressor, Decompressor, NewRecord,
};

const CODECS: [Compression; 4] =
    [Compression::Gzip, Compression::Snappy, Compression::Lz4, Compression::Zstd];
const LIMIT: usize = 1 << 17;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, data)) = input.split_first() else { return };
    let codec = CODECS[usize::from(choice % 4)];
    assert!(codec.is_available(), "fuzz/Cargo.toml must turn on {:?}", codec.feature());
    // Writing is much slower, and has fewer paths.
    if choice >= 0xf0 { round_trip(codec, data) } else { decompress(codec, data) }
});

/// A valid batch of one record around any payload.
fn batch(codec: Compression, payload: &[u8]) -> Vec<u8> {
    let mut bytes = vec![0; 100];
    let mut builder = BatchBuilder::new(&mut bytes).unwrap();
    builder.push(NewRecord::new(0)).unwrap();
    builder.finish();
    bytes.splice(BatchHeader::SIZE.., payload.iter().copied());
    bytes[22] = codec as u8;
    let (length, crc) = (bytes.len() as u32 - 12, crc_fast::crc32_iscsi(&bytes[21..]));
    bytes[8..12].copy_from_slice(&length.to_be_bytes());
    bytes[17..21].copy_from_slice(&crc.to_be_bytes());
    bytes
}

fn decompress(codec: Compression, stream: &[u8]) {
    let bytes = batch(codec, stream);
    let batch = Batch::parse(&bytes).unwrap().unwrap();
    let (mut decompressor, mut grown) = (Decompressor::new().with_limit(LIMIT), Vec::new());
    let result = decompressor.open(&batch, &mut grown).map(|cursor| &grown[..cursor.end()]);
    assert!(grown.capacity() <= LIMIT);

    if codec == Compression::Snappy
        && snap::raw::decompress_len(stream).is_ok_and(|n| n <= LIMIT)
        && let Ok(theirs) = snap::raw::Decoder::new().decompress_vec(stream)
    {
        assert_eq!(result, Ok(&theirs[..]));
    }
    let Ok(plain) = result.inspect_err(|error| _ = check_text(error)) else { return };
    // The result depends neither on the room, nor on what the buffer and the codec held before.
    let mut exact = vec![0xa5; plain.len()];
    assert_eq!(decompressor.open(&batch, &mut exact[..]).unwrap().end(), plain.len());
    assert_eq!(exact, plain);
    if let [_, short @ ..] = &mut exact[..] {
        assert!(matches!(decompressor.open(&batch, short), Err(BatchError::BufferTooSmall { .. })));
        let error = decompressor.with_limit(short.len()).open(&batch, &mut Vec::new()).unwrap_err();
        assert!(matches!(error, BatchError::TooLarge { limit, .. } if limit == short.len()));
        check_text(&error);
    }
}

fn round_trip(codec: Compression, plain: &[u8]) {
    let bytes = batch(Compression::None, plain);
    let (batch, mut restored) = (Batch::parse(&bytes).unwrap().unwrap(), vec![0; plain.len()]);
    let mut promised = vec![0; bytes.len() + bytes.len() / 10 + 128];
    let compressed = Compressor::new(codec).compress(&batch, &mut promised[..]).unwrap();
    let cursor = Decompressor::new().open(&compressed, &mut restored[..]).unwrap();
    assert_eq!(&restored[..cursor.end()], plain);
}
