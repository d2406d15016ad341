//! Each type's forms, hash and order.

use super::writable::{split_vint, write_vint};
use super::*;

/// Type, held form, serialised form and hash.
const SAMPLES: [(Kind, &[u8], &[u8], i32); 13] = [
    (Kind::Text, b"abcd\xff", b"\x05abcd\xff", 121_228_444),
    (Kind::Bytes, b"a", b"\0\0\0\x01a", 128),
    (Kind::Typed, b"\x01\x02", b"\0\0\0\x02\x01\x02", 994),
    (Kind::Null, b"", b"", 0),
    (Kind::Boolean, b"false", b"\0", 1),
    (Kind::Byte, b"-2", b"\xfe", -2),
    (Kind::Short, b"258", b"\x01\x02", 258),
    (Kind::Int, b"-1", b"\xff\xff\xff\xff", -1),
    (Kind::Long, b"4294967301", b"\0\0\0\x01\0\0\0\x05", 5),
    (Kind::VInt, b"128", b"\x8f\x80", 128),
    (Kind::VLong, b"-257", b"\x86\x01\0", -257),
    (Kind::Float, b"1.5", b"\x3f\xc0\0\0", 0x3fc0_0000),
    (Kind::Double, b"1.0E10", b"\x42\x02\xa0\x5f\x20\0\0\0", 0x2000_0000),
];

fn text(kind: Kind, held: &[u8]) -> String {
    String::from_utf8(kind.to_text(held, &mut Vec::new()).unwrap().to_vec()).unwrap()
}

#[test]
fn every_type_serialises_and_hashes_as_in_java() {
    for (kind, held, stored, hash) in SAMPLES {
        let mut out = Vec::new();
        kind.serialize(held, &mut out).unwrap();
        assert_eq!(out, stored, "{kind:?}");
        assert_eq!(kind.deserialize(stored, &mut Vec::new()).unwrap(), held);
        assert_eq!(kind.hash(held), hash, "{kind:?}");
        out.push(0);
        assert!(kind.deserialize(&out, &mut Vec::new()).is_err(), "{kind:?} took a stray byte");
        assert_eq!(Kind::from_class(kind.class_name()), Some(kind));
    }
}

#[test]
fn a_number_outside_its_type_is_refused() {
    let error = Kind::Int.serialize(b"2147483648", &mut Vec::new()).unwrap_err();
    assert_eq!(error.to_string(), r#""2147483648" is not a valid IntWritable"#);
}

#[test]
fn vints_round_trip() {
    let edges = (0..64).flat_map(|shift| [i64::MAX >> shift, i64::MIN >> shift]);
    for number in edges.chain(-300..300) {
        let mut out = Vec::new();
        write_vint(number, &mut out);
        assert_eq!(split_vint(&out), Some((number, &[][..])));
        assert_eq!(split_vint(&out[..out.len() - 1]), None);
    }
}

#[test]
fn sort_keys_follow_numeric_order() {
    for (kind, ascending) in [
        (Kind::Long, "-9223372036854775808 -10 -9 0 9 10 9223372036854775807"),
        (Kind::Double, "-Infinity -1.0E10 -2.0 -0.0 0.0 1.0E-5 2.0 Infinity NaN"),
    ] {
        let keys = ascending.split(' ').map(|held| {
            let mut key = Vec::new();
            kind.sort_key(held.as_bytes(), &mut key);
            key
        });
        assert!(keys.is_sorted_by(|left, right| left < right), "{kind:?}");
    }
}

#[test]
fn bytes_print_as_hex_but_reach_a_text_stage_as_they_are() {
    assert_eq!(text(Kind::Bytes, b"\0\xab"), "00 ab");
    assert_eq!(Kind::Bytes.for_text_stage(b"\0\xab", &mut Vec::new()).unwrap(), b"\0\xab");
    assert_eq!(Kind::Null.for_text_stage(b"", &mut Vec::new()).unwrap(), b"(null)");
}

#[test]
fn typed_bytes_print_as_java_objects() {
    for (object, expected) in [
        (&b"\0\0\0\0\x02\x01\xab"[..], "01ab"),
        (b"\x08\0\0\0\x02\x02\x01\x07\0\0\0\x01a", "[true, a]"),
        (b"\x09\x09\xff\x01\xff\xff", "[[], -1]"),
        (b"\x0a\0\0\0\x03\x01\x05\x01\x01\x01\xfe\x01\x02\x01\x05\x01\x03", "{-2=2, 5=3}"),
        (b"\x0a\0\0\0\x02\x07\0\0\0\x01b\x01\x01\x07\0\0\0\x02aa\x01\x02", "{aa=2, b=1}"),
        (b"\x0a\0\0\0\x02\x05\xbf\x80\0\0\x01\x01\x05\xc0\0\0\0\x01\x02", "{-2.0=2, -1.0=1}"),
    ] {
        assert_eq!(text(Kind::Typed, object), expected);
    }
    assert!(Kind::Typed.to_text(b"\x03\0", &mut Vec::new()).is_err());
}

#[test]
fn writables_become_typed_bytes_that_print_alike() {
    for (kind, held, ..) in SAMPLES {
        let mut object = Vec::new();
        kind.to_typed(held, &mut object).unwrap();
        match kind {
            Kind::Null => assert_eq!(object, b"\x32\0\0\0\x25\0\0\0\x21org.apache.hadoop.io.NullWritable"),
            Kind::Short => assert!(object.ends_with(b"ShortWritable\x01\x02")),
            _ => assert_eq!(
                Kind::Typed.to_text(&object, &mut Vec::new()).unwrap(),
                kind.to_text(held, &mut Vec::new()).unwrap()
            ),
        }
    }
}
