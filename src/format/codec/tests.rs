//! Round trips, damage and truncation, for every codec.

use std::io::{self, Read, Write};

use fastrand::Rng;

use super::writer::piece_size;
use super::{Bzip2Blocks, Codec, Unpacker};
use crate::format::source::Source;

/// Gives at most a random number of bytes, up to `most`, to each read.
pub struct ShortReads<'a> {
    pub bytes: &'a [u8],
    pub most: usize,
    pub random: Rng,
}

impl Read for ShortReads<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = out.len().min(self.random.usize(1..=self.most));
        self.bytes.read(&mut out[..count])
    }
}

pub fn packed(codec: Codec, plain: &[u8]) -> Vec<u8> {
    let mut stored = Vec::new();
    codec.packer().compress(plain, &mut stored).unwrap();
    stored
}

/// One stream in blocks of 100 kB.
pub fn small_block_bzip2(plain: &[u8]) -> Vec<u8> {
    let mut stored = Vec::new();
    bzip2::read::BzEncoder::new(plain, bzip2::Compression::new(1)).read_to_end(&mut stored).unwrap();
    stored
}

fn unpacked(codec: Codec, stored: &[u8], most: usize) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    let stored = ShortReads { bytes: stored, most, random: Rng::with_seed(1) };
    codec.reader(Box::new(stored))?.read_to_end(&mut plain)?;
    Ok(plain)
}

fn written(codec: Codec, plain: &[u8], threads: usize, write_size: usize) -> Vec<u8> {
    let mut stored = Vec::new();
    let mut writer = codec.writer(Box::new(&mut stored), threads);
    for part in plain.chunks(write_size) {
        writer.write_all(part).unwrap();
        writer.flush().unwrap();
    }
    writer.finish().unwrap();
    stored
}

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Long runs, which every codec gets through quickly.
fn runs(length: usize) -> Vec<u8> {
    let mut bytes =
        noise(2, length.div_ceil(500)).iter().map(|&byte| [byte; 500]).collect::<Vec<_>>().concat();
    bytes.truncate(length);
    bytes
}

#[test]
fn suffixes_choose_codecs_in_any_case() {
    for codec in Codec::ALL {
        let name = format!("dir.xz/a.txt{}", codec.suffix());
        assert_eq!(Codec::of_file(name.as_bytes()).unwrap(), Some(codec));
        assert_eq!(Codec::of_file(name.to_uppercase().as_bytes()).unwrap(), Some(codec));
    }
    assert_eq!(Codec::of_file(b"a.zstd").unwrap(), Some(Codec::Zstd));
    for name in ["gz", "a.txt", "a.gz/part-00000", "a.", ""] {
        assert_eq!(Codec::of_file(name.as_bytes()).unwrap(), None, "{name}");
    }
}

#[test]
fn unknown_packed_formats_are_not_read_as_text() {
    for name in ["a.LZO", "a.lzma", "a.lzo", "a.zip", "a.7z", "a.br", "a.Z", "a.tgz"] {
        let error = Codec::of_file(name.as_bytes()).unwrap_err();
        assert!(error.to_string().contains("not supported"), "{error}");
    }
}

#[test]
fn classes_have_full_simple_and_short_names() {
    for codec in Codec::ALL {
        for name in [codec.class_name(), codec.class_name().rsplit('.').next().unwrap(), codec.name()] {
            assert_eq!(Codec::from_class(name), Some(codec), "{name}");
        }
    }
    assert_eq!(Codec::from_class("org.apache.hadoop.io.compress.DeflateCodec"), Some(Codec::Deflate));
    assert_eq!(Codec::from_class("com.hadoop.compression.lzo.LzoCodec"), None);
    assert_eq!(Codec::from_class("com.example.GzipCodec"), None);
}

#[test]
fn written_bytes_depend_on_the_data_alone() {
    for codec in Codec::ALL {
        let piece = piece_size(codec);
        for plain in [Vec::new(), noise(1, 9000), runs(piece), runs(5 * piece + 1)] {
            let stored = written(codec, &plain, 1, usize::MAX);
            assert!(stored == written(codec, &plain, 2, 70_001), "{codec:?}");
            assert!(stored == written(codec, &plain, 16, 4096), "{codec:?}");
            assert!(unpacked(codec, &stored, 5000).unwrap() == plain, "{codec:?}");
        }
    }
}

#[test]
fn gzip_and_zlib_output_is_one_member() {
    let plain = [noise(1, 600_000), vec![0xff; 600_000]].concat();
    let (mut gzip, mut zlib) = (Vec::new(), Vec::new());
    flate2::read::GzDecoder::new(&written(Codec::Gzip, &plain, 2, 9999)[..]).read_to_end(&mut gzip).unwrap();
    flate2::read::ZlibDecoder::new(&written(Codec::Deflate, &plain, 2, 9999)[..])
        .read_to_end(&mut zlib)
        .unwrap();
    assert!(gzip == plain && zlib == plain);
}

#[test]
fn a_failing_file_fails_the_writer() {
    for threads in [1, 2] {
        let mut room = [0; 100];
        let mut writer = Codec::Lz4.writer(Box::new(&mut room[..]), threads);
        let outcome = writer.write_all(&runs(2 << 20)).and_then(|()| writer.finish());
        assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::WriteZero);
    }
}

#[test]
fn every_member_is_read() {
    for codec in Codec::ALL {
        let stored = [&b"one"[..], b"", b"two"].map(|plain| packed(codec, plain)).concat();
        for most in [1, 100] {
            assert_eq!(unpacked(codec, &stored, most).unwrap(), b"onetwo", "{codec:?}");
        }
        assert!(unpacked(codec, &[&stored[..], b"trailing junk"].concat(), 100).is_err(), "{codec:?}");
    }
}

#[test]
fn truncation_is_an_error() {
    for codec in Codec::ALL {
        let first = packed(codec, &runs(700));
        let stored = [&first[..], &packed(codec, &noise(1, 40))].concat();
        for length in (0..stored.len()).filter(|&length| length != first.len()) {
            let error = unpacked(codec, &stored[..length], 7).unwrap_err().to_string();
            assert!(error.contains(&format!("truncated: it ends unexpectedly at byte {length}")), "{error}");
        }
    }
}

#[test]
fn damage_never_gives_wrong_data_where_there_is_a_checksum() {
    let plain = [runs(900), noise(1, 30)].concat();
    for codec in Codec::ALL {
        let stored = packed(codec, &plain);
        for index in 0..stored.len() {
            let mut damaged = stored.clone();
            damaged[index] ^= 0x90;
            match unpacked(codec, &damaged, 1000) {
                Ok(found) if matches!(codec, Codec::Snappy | Codec::Lz4) => {
                    assert_eq!(found.len(), plain.len())
                }
                Ok(found) => assert_eq!(found, plain),
                Err(error) => assert!(error.to_string().contains(" byte "), "{error}"),
            }
        }
    }
}

#[test]
fn hadoop_blocks_may_have_several_chunks() {
    let snappy = b"\0\0\0\x05\0\0\0\x05\x03\x08abc\0\0\0\x04\x02\x04de\0\0\0\0";
    let lz4 = b"\0\0\0\x05\0\0\0\x04\x30abc\0\0\0\x03\x20de\0\0\0\0";
    assert_eq!(unpacked(Codec::Snappy, snappy, 3).unwrap(), b"abcde");
    assert_eq!(unpacked(Codec::Lz4, lz4, 3).unwrap(), b"abcde");
    assert_eq!(packed(Codec::Snappy, b"abc"), b"\0\0\0\x03\0\0\0\x05\x03\x08abc");
    assert_eq!(written(Codec::Lz4, b"", 1, 1), [0; 4]);
}

#[test]
fn other_framings_and_huge_lengths_are_refused() {
    for (codec, stored, cause) in [
        (Codec::Lz4, &b"\x04\x22\x4d\x18\x64\x40\xa7\0\0\0\0"[..], "not in Hadoop's block format"),
        (Codec::Snappy, b"\xff\x06\0\0sNaPpY", "not in Hadoop's block format"),
        (Codec::Lz4, b"\x7f\xff\xff\xff\x7f\xff\xff\xff", "the limit is"),
        (Codec::Snappy, b"\0\0\0\x09\0\0\0\x05\xff\xff\xff\xff\x07", "damaged near byte 4"),
    ] {
        let error = unpacked(codec, stored, 100).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_packer_appends_keeps_its_limit_and_outlives_errors() {
    for codec in Codec::ALL {
        let mut packer = codec.packer();
        for plain in [noise(1, 20), Vec::new(), runs(300_000), noise(2, 5000)] {
            let (mut stored, mut found) = (b"<".to_vec(), b">".to_vec());
            packer.compress(&plain, &mut stored).unwrap();
            for _ in 0..2 {
                found.truncate(1);
                packer.decompress(&stored[1..], plain.len(), &mut found).unwrap();
                assert!(stored[0] == b'<' && found[0] == b'>' && found[1..] == plain, "{codec:?}");
            }
            assert!(packer.decompress(&[], usize::MAX, &mut found).is_err(), "{codec:?}");
            assert!(packer.decompress(&stored[1..stored.len() - 1], usize::MAX, &mut found).is_err());
            if let Some(limit) = plain.len().checked_sub(1) {
                let error = packer.decompress(&stored[1..], limit, &mut found).unwrap_err();
                assert!(error.to_string().contains("more than the limit"), "{error}");
            }
        }
    }
}

/// Has no bytes, but so many spare threads.
struct Lender(usize);

impl Source for Lender {
    fn open(&self, _: std::ops::Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        Ok(Box::new(io::empty()))
    }

    fn spare_threads(&self) -> usize {
        self.0
    }
}

/// Reads each range up to the first byte beyond its blocks, as a reader of records does.
fn unpacked_in_ranges(stored: &[u8], size: usize) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    for start in (0..stored.len().max(1)).step_by(size) {
        let source = Lender(start % 3);
        let mut blocks =
            Bzip2Blocks::new(Box::new(&stored[start..]), start as u64..(start + size) as u64, &source);
        let mut buffer = [0; 4096];
        while let count @ 1.. = blocks.read(&mut buffer)?
            && blocks.range_length().is_none()
        {
            plain.extend_from_slice(&buffer[..count]);
        }
    }
    Ok(plain)
}

/// A block lists the bytes that it uses as 16-bit maps, so these bytes spell a mark inside it.
fn spelling(mark: [u16; 3]) -> Vec<u8> {
    let used = (0..48u8).filter(|&byte| mark[usize::from(byte / 16)] & (0x8000 >> (byte % 16)) != 0);
    used.collect::<Vec<_>>().repeat(3)
}

#[test]
fn bzip2_marks_inside_blocks_are_not_believed() {
    for mark in [[0x3141, 0x5926, 0x5359], [0x1772, 0x4538, 0x5090]] {
        let plain = spelling(mark);
        let stream = packed(Codec::Bzip2, &plain);
        let bits = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:08b}")).collect::<String>();
        assert_eq!(bits(&stream).matches(&bits(mark.map(u16::to_be_bytes).as_flattened())).count(), 2);
        for size in 1..=3 * stream.len() {
            assert_eq!(unpacked_in_ranges(&stream.repeat(3), size).unwrap(), plain.repeat(3), "{size}");
        }
    }
}

#[test]
fn bzip2_damage_and_truncation_are_noticed_in_ranges() {
    let plain = b"abcdefg\n".repeat(26_000);
    let stored = small_block_bzip2(&plain);
    assert!(unpacked_in_ranges(&stored, 30).unwrap() == plain);
    let mut random = Rng::with_seed(3);
    for index in (0..stored.len()).step_by(5).chain(stored.len() - 11..stored.len()) {
        let size = random.usize(20..stored.len());
        assert!(unpacked_in_ranges(&stored[..index], size).is_err(), "cut at {index}");
        let mut damaged = stored.clone();
        damaged[index] ^= 1 << random.u8(..8);
        assert!(
            unpacked_in_ranges(&damaged, size).ok().is_none_or(|found| found == plain),
            "damage at {index}"
        );
    }
    let mut wrong_sum = stored.clone();
    wrong_sum[stored.len() - 2] ^= 1;
    assert!(unpacked_in_ranges(&wrong_sum, stored.len()).unwrap_err().to_string().contains("checksum"));
}

#[test]
fn bzip2_gives_the_same_on_any_number_of_threads() {
    let mut random = Rng::with_seed(4);
    let plain: Vec<u8> = (0..450_000).map(|_| random.u8(b'a'..b'e')).collect();
    let false_mark = spelling([0x3141, 0x5926, 0x5359]);
    let streams = [small_block_bzip2(&plain), packed(Codec::Bzip2, &false_mark), small_block_bzip2(&plain)];
    let mut stored = streams.concat();
    let unpacked = |stored: &[u8], spare| {
        let mut found = Vec::new();
        Bzip2Blocks::new(Box::new(stored), 0..u64::MAX, &Lender(spare)).read_to_end(&mut found).map(|_| found)
    };
    for spare in [0, 1, 5] {
        assert!(unpacked(&stored, spare).unwrap() == [&plain[..], &false_mark, &plain].concat(), "{spare}");
    }
    let late = stored.len() - 30_000;
    stored[late] ^= 4;
    assert_eq!(unpacked(&stored, 5).unwrap_err().to_string(), unpacked(&stored, 0).unwrap_err().to_string());
}

#[test]
fn a_decoder_that_moves_to_a_thread_gives_the_same_bytes_and_errors() {
    let plain: Vec<u8> = (0..400_000).flat_map(|number| format!("{number:09}\n").into_bytes()).collect();
    for codec in [Codec::Gzip, Codec::Zstd, Codec::Lz4] {
        let stored = packed(codec, &plain);
        let unpacked = |stored: &[u8], spare| {
            let mut found = Vec::new();
            Unpacker::new(codec, Box::new(stored), &Lender(spare))?.read_to_end(&mut found).map(|_| found)
        };
        assert!(unpacked(&stored, 1).unwrap() == plain, "{codec:?}");
        let [alone, helped] =
            [0, 1].map(|spare| unpacked(&stored[..stored.len() - 9], spare).unwrap_err().to_string());
        assert_eq!(alone, helped);
    }
}

#[test]
fn bzip2_blocks_that_unpack_to_very_much_are_finished_in_their_turn() {
    let plain = [vec![b'a'; 3 << 20], vec![b'b'; 3 << 20]].concat();
    let stored = [small_block_bzip2(&plain), small_block_bzip2(&plain)].concat().repeat(2);
    let mut found = Vec::new();
    Bzip2Blocks::new(Box::new(&stored[..]), 0..u64::MAX, &Lender(3)).read_to_end(&mut found).unwrap();
    assert!(found == plain.repeat(4));
}
