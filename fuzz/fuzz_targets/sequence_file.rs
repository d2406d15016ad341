//! SequenceFiles: a sound one gives its records back, and a damaged one gives usable records or an error.
#![no_main]

use libfuzzer_sys::fuzz_target;
use streamrun::internals::format::codec::Codec;
use streamrun::internals::format::input::InputFormat;
use streamrun::internals::format::kind::{Kind, Schema};
use streamrun::internals::format::output::OutputFormat;
use streamrun::internals::format::sequence::{Compression, View};
use streamrun_fuzz::{Damage, Records, damage, pick, read_in_splits, reader, use_datum};

fn datum(kind: Kind, bytes: &[u8]) -> Vec<u8> {
    match kind {
        Kind::Text | Kind::Bytes => bytes.into(),
        Kind::Null => Vec::new(),
        Kind::Typed => [&[0][..], &(bytes.len() as u32).to_be_bytes(), bytes].concat(),
        Kind::Double => format!("{}.5", bytes.len()).into(),
        _ => bytes.len().to_string().into(),
    }
}

fuzz_target!(|input: ([u8; 5], Damage, &[u8])| {
    let ([key, value, compression, codec, split_size], harm, bytes) = input;
    let kinds = [Kind::Text, Kind::Bytes, Kind::Typed, Kind::Null, Kind::Int, Kind::VLong, Kind::Double];
    let schema = Schema { key: pick(&kinds, key), value: pick(&kinds, value) };
    let compression = pick(&[Compression::None, Compression::Record, Compression::Block], compression);
    let codec = (compression != Compression::None).then(|| pick(&Codec::ALL, codec));
    let pieces = bytes.split(|&byte| byte == 0).take(8);
    let records: Records =
        pieces.map(|piece| (datum(schema.key, piece), datum(schema.value, piece))).collect();

    let mut file = Vec::new();
    let mut writer =
        OutputFormat::Sequence { compression }.writer(Box::new(&mut file), schema, codec, 1).unwrap();
    records.iter().for_each(|(key, value)| writer.record(key, value).unwrap());
    writer.finish().unwrap();

    let (reader, split_size) = (reader(InputFormat::Sequence(View::Typed)), 40 + 4 * u64::from(split_size));
    if !damage(&mut file, &harm) {
        assert_eq!(read_in_splits(&reader, &file, None, split_size).unwrap(), records);
    } else if let (Ok(schema), Ok(found)) =
        (reader.schema(&file), read_in_splits(&reader, &file, None, split_size))
    {
        for (key, value) in found {
            use_datum(schema.key, &key);
            use_datum(schema.value, &value);
        }
    }
});
