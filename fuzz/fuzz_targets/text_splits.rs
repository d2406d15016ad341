//! The text and XML readers: splits of any size give the records of the whole file.
#![no_main]

use libfuzzer_sys::fuzz_target;
use streamrun::internals::format::input::{InputFormat, Reader};
use streamrun::internals::format::lines::FieldCut;
use streamrun_fuzz::{pick, read_in_splits, reader};

const MARKS: [&[u8]; 8] = [b"a", b"aa", b"aba", b"ab", b"\n\n", b"\r\n", b"<a>", b"</a>"];
const PIECES: [&[u8]; 12] = [
    b"a",
    b"b",
    b"\n",
    b"\r",
    b"\t",
    b"<a>",
    b"</a>",
    b"\0",
    b"\xef\xbb\xbf",
    b"\xff\xfe",
    b"<![CDATA[",
    b"]]>",
];

fuzz_target!(|input: ([u8; 5], &[u8])| {
    let ([format, one, other, header, split_size], pieces) = input;
    let (one, other) = (pick(&MARKS, one).to_vec(), pick(&MARKS, other).to_vec());
    let formats = [
        InputFormat::Text { delimiter: None },
        InputFormat::Text { delimiter: Some(one.clone()) },
        InputFormat::KeyValue(FieldCut::at_first_tab()),
        InputFormat::NLine(one.len() as u64),
        InputFormat::Xml { begin: one, end: other },
    ];
    let reader =
        Reader { skip_header: (header % 3).into(), needs_offsets: true, ..reader(pick(&formats, format)) };
    let file = pieces.iter().flat_map(|&piece| pick(&PIECES, piece)).copied().collect();
    let [whole, in_splits] =
        [u64::MAX, 1 + u64::from(split_size)].map(|size| read_in_splits(&reader, &file, None, size).ok());
    assert_eq!(in_splits, whole, "{reader:?} {}", file.escape_ascii());
});
