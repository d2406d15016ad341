//! What the fuzz targets share.

use std::io::{self, Write};

use streamrun::internals::format::codec::Codec;
use streamrun::internals::format::input::{InputFormat, NamedSource, Reader};
use streamrun::internals::format::kind::Kind;

pub type Records = Vec<(Vec<u8>, Vec<u8>)>;

/// Places in a file, each with a byte to mix into it.
pub type Damage = Vec<(u16, u8)>;

pub fn pick<T: Clone>(choices: &[T], choice: u8) -> T {
    choices[usize::from(choice) % choices.len()].clone()
}

/// Returns whether any byte changed. Damaging a sound file reaches deeper than random bytes do.
pub fn damage(file: &mut [u8], damage: &Damage) -> bool {
    let sound = file.to_vec();
    for &(place, mask) in damage.iter().filter(|_| !sound.is_empty()) {
        file[usize::from(place) % sound.len()] ^= mask;
    }
    file != sound
}

pub fn compress(codec: Codec, bytes: &[u8]) -> Vec<u8> {
    let mut stored = Vec::new();
    let mut writer = codec.writer(Box::new(&mut stored), 1);
    writer.write_all(bytes).and_then(|()| writer.finish()).unwrap();
    stored
}

pub fn reader(format: InputFormat) -> Reader {
    Reader::new(format, 1 << 20)
}

/// The records of all splits of a file, in order.
pub fn read_in_splits(
    reader: &Reader,
    file: &Vec<u8>,
    codec: Option<Codec>,
    size: u64,
) -> io::Result<Records> {
    let (named, mut records) = (NamedSource::new(file, codec.map_or("", Codec::suffix)), Records::new());
    for range in reader.splits(named, file.len() as u64, size)? {
        reader.read(named, range, &mut records)?;
    }
    Ok(records)
}

pub fn values(records: Records) -> Vec<Vec<u8>> {
    records.into_iter().map(|(_, value)| value).collect()
}

/// Does all that a job may do with a datum that a parser has accepted.
pub fn use_datum(kind: Kind, held: &[u8]) {
    kind.hash(held);
    kind.sort_key(held, &mut Vec::new());
    let _ = kind.to_text(held, &mut Vec::new());
    let _ = kind.to_typed(held, &mut Vec::new());
    let _ = kind.serialize(held, &mut Vec::new());
}
