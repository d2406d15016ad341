//! Writing, splitting and damaging SequenceFiles.

use std::io;

use super::header::SYNC_ESCAPE;
use super::*;
use crate::format::codec::Codec;
use crate::format::kind::{Kind, Schema};
use crate::format::record::RecordSink;

type Records = Vec<(Vec<u8>, Vec<u8>)>;

const SCHEMA: Schema = Schema { key: Kind::Long, value: Kind::Bytes };
const COMPRESSIONS: [Compression; 3] = [Compression::None, Compression::Record, Compression::Block];
const MAX_RECORD: usize = 1 << 20;

fn records(count: usize, longest: usize) -> Records {
    let mut random = fastrand::Rng::with_seed(1);
    let mut record = |index: usize| {
        let mut value = vec![0; random.usize(..longest)];
        random.fill(&mut value);
        (index.to_string().into_bytes(), value)
    };
    (0..count).map(&mut record).collect()
}

fn write(records: &Records, compression: Compression, codec: Codec, threads: usize) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = Writer::new(Box::new(&mut file), SCHEMA, compression, Some(codec), threads);
    records.iter().for_each(|(key, value)| writer.record(key, value).unwrap());
    writer.close().unwrap();
    file
}

fn read_cut_at(file: &[u8], cuts: impl IntoIterator<Item = u64>) -> io::Result<Records> {
    let (file, mut found, mut start, mut count) = (file.to_vec(), Records::new(), 0, 0);
    for end in cuts.into_iter().chain([u64::MAX]) {
        count += read(&file, start..end, View::Typed, MAX_RECORD, &mut found)?;
        start = end;
    }
    assert_eq!(count, found.len() as u64);
    Ok(found)
}

#[test]
fn a_file_with_metadata_and_no_first_marker_is_read() {
    let file = b"SEQ\x06\x21org.apache.hadoop.io.NullWritable\x22org.apache.hadoop.io.BytesWritable\0\0\
        \0\0\0\x01\x01k\x01v0123456789abcdef\0\0\0\x06\0\0\0\0\0\0\0\x02\x01\xff"
        .to_vec();
    assert_eq!(schema(&file).unwrap(), Schema { key: Kind::Null, value: Kind::Bytes });
    assert_eq!(read_cut_at(&file, 1..200).unwrap(), [(vec![], vec![1, 255])]);
    let mut text = Records::new();
    read(&file, 0..1, View::Text, MAX_RECORD, &mut text).unwrap();
    assert_eq!(text, [(b"(null)".to_vec(), b"01 ff".to_vec())]);
}

#[test]
fn every_codec_round_trips() {
    for codec in [Codec::Gzip, Codec::Bzip2, Codec::Deflate, Codec::Zstd, Codec::Snappy, Codec::Lz4] {
        for compression in COMPRESSIONS {
            for records in [records(0, 1), records(5, 50)] {
                assert_eq!(read_cut_at(&write(&records, compression, codec, 2), []).unwrap(), records);
            }
        }
    }
}

#[test]
fn each_record_is_read_once_wherever_the_file_is_cut() {
    let records = records(500, 10_000);
    for compression in COMPRESSIONS {
        let file = write(&records, compression, Codec::Snappy, 1);
        assert!(file == write(&records, compression, Codec::Snappy, 2), "threads changed the bytes");
        let first = memchr::memmem::find(&file, &SYNC_ESCAPE).unwrap();
        let markers: Vec<_> = memchr::memmem::find_iter(&file, &file[first..first + 20]).collect();
        assert!(markers.len() >= 3);
        let around_markers = markers.iter().flat_map(|&at| at as u64 - 2..at as u64 + 22);
        assert!(read_cut_at(&file, around_markers).unwrap() == records);
        assert!(read_cut_at(&file, (1..40).map(|index| index * 70_001)).unwrap() == records);
    }
}

#[test]
fn a_file_stored_inside_another_does_not_confuse_splitting() {
    let inner = write(&records(3, 10), Compression::None, Codec::Gzip, 1);
    let records = vec![(b"1".to_vec(), inner)];
    assert_eq!(read_cut_at(&write(&records, Compression::None, Codec::Gzip, 1), 1..400).unwrap(), records);
}

#[test]
fn truncation_is_an_error_except_between_records() {
    let records = records(3, 20);
    // The header, a lone marker and each record but the last can end a file.
    for (compression, clean_ends) in COMPRESSIONS.into_iter().zip([4, 4, 1]) {
        let file = write(&records, compression, Codec::Deflate, 1);
        let results = (3..file.len()).map(|length| read_cut_at(&file[..length], []));
        let errors: Vec<_> = results.filter_map(Result::err).collect();
        assert_eq!(errors.len(), file.len() - 3 - clean_ends);
        assert!(errors.iter().all(|error| error.to_string().contains("at byte")));
    }
}

#[test]
fn damage_gives_an_error_or_as_many_records() {
    let mut random = fastrand::Rng::with_seed(2);
    for compression in COMPRESSIONS {
        let file = write(&records(6, 8), compression, Codec::Lz4, 1);
        for _ in 0..2000 {
            let mut damaged = file.clone();
            damaged[random.usize(..file.len())] = random.u8(..);
            match read_cut_at(&damaged, [random.u64(1..400)]) {
                Ok(found) => assert_eq!(found.len(), 6),
                Err(error) => assert_eq!(error.kind(), io::ErrorKind::InvalidData, "{error}"),
            }
        }
    }
}

#[test]
fn refusals_name_their_cause() {
    let large = vec![(b"1".to_vec(), vec![0; MAX_RECORD + 100])];
    for (file, cause) in [
        (b"plain text".to_vec(), "not a SequenceFile"),
        (b"SEQ\x04".to_vec(), "version 4"),
        (b"SEQ\x06\x09org.My\x24Id".to_vec(), r#"key class "org.My$Id" is not supported"#),
        (write(&large, Compression::None, Codec::Lz4, 1), "-maxRecord"),
        (write(&large, Compression::Record, Codec::Lz4, 1), "at byte"),
        (write(&large, Compression::Block, Codec::Lz4, 1), "-maxRecord"),
    ] {
        let error = read_cut_at(&file, []).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
