//! Each class on a few records, written as `key=value` with `|` between them.

use super::*;

type Records = Vec<(Vec<u8>, Vec<u8>)>;

const OFFSETS: Schema = Schema { key: Kind::Long, value: Kind::Text };

fn records(text: impl AsRef<[u8]>) -> Records {
    let pairs = text.as_ref().split(|&byte| byte == b'|').filter(|pair| !pair.is_empty());
    pairs
        .map(|pair| pair.split_at(memchr::memchr(b'=', pair).unwrap()))
        .map(|(key, value)| (key.to_vec(), value[1..].to_vec()))
        .collect()
}

/// `settings` are named by how their properties end.
fn find(name: &str, role: Role, settings: &[(&str, &str)]) -> Result<Builtin, String> {
    let property =
        |name: &str| settings.iter().find(|(end, _)| name.ends_with(end)).map(|found| found.1.into());
    Builtin::find(name, role, &property).unwrap()
}

/// Also checks that runs of equal records give the same when they come as a count.
fn apply(class: &Builtin, schema: Schema, input: &Records) -> Result<Records, String> {
    let [singly, counted] = [1, usize::MAX].map(|longest_run| {
        let mut output = Records::new();
        let mut running = class.start(schema, &mut output);
        let mut runs = input.chunk_by(PartialEq::eq).flat_map(|run| run.chunks(longest_run));
        let fed = runs.try_for_each(|run| running.repeated(&run[0].0, &run[0].1, run.len() as u64));
        let count = fed.and_then(|()| running.finish()).map_err(|error| error.to_string())?;
        assert_eq!(count, output.len() as u64);
        Ok(output)
    });
    assert_eq!(singly, counted);
    singly
}

fn reduce(name: &str, input: impl AsRef<[u8]>) -> Result<Records, String> {
    apply(&find(name, Role::Reducer, &[])?, Schema::TEXT, &records(input))
}

fn matches(pattern: &str, group: &str, text: &[u8]) -> Result<Vec<u8>, String> {
    let class = find("RegexMapper", Role::Mapper, &[("regex", pattern), ("group", group)])?;
    let found = apply(&class, OFFSETS, &vec![(b"0".to_vec(), text.to_vec())])?;
    Ok(found.into_iter().flat_map(|(key, _)| [key, b";".to_vec()].concat()).collect())
}

fn select(role: Role, separator: &str, spec: &str, schema: Schema, input: &str) -> Records {
    let class = find("FieldSelectionMapReduce", role, &[("separator", separator), ("spec", spec)]).unwrap();
    apply(&class, schema, &records(input)).unwrap()
}

#[test]
fn classes_are_found_by_name_and_role() {
    assert!(find("org.apache.hadoop.mapred.lib.IdentityMapper", Role::Mapper, &[]).unwrap().is_identity());
    assert!(find("org.apache.hadoop.mapreduce.Reducer", Role::Reducer, &[]).unwrap().is_identity());
    assert_eq!(
        find("LongSumReducer", Role::Mapper, &[]).unwrap_err(),
        "LongSumReducer: it cannot be a mapper"
    );
    for name in ["cat", "Reducer", "com.example.LongSumReducer", "./aggregate", "aggregate.py"] {
        assert!(Builtin::find(name, Role::Reducer, &|_| None).is_none(), "{name}");
    }
}

#[test]
fn inverse_swaps_data_and_types() {
    let class = find("InverseMapper", Role::Mapper, &[]).unwrap();
    assert_eq!(apply(&class, OFFSETS, &records("0=a|0=a")), Ok(records("a=0|a=0")));
    assert_eq!(class.output(OFFSETS), Schema { key: Kind::Text, value: Kind::Long });
}

#[test]
fn tokens_end_at_five_delimiters_and_keep_their_bytes() {
    let class = find("TokenCountMapper", Role::Mapper, &[]).unwrap();
    let found = apply(&class, OFFSETS, &records(b"0= a\t\xff\r\n\xfe\x0cb\x0bc"));
    assert_eq!(found, Ok(records(b"a=1|\xff=1|\xfe=1|b\x0bc=1")));
}

#[test]
fn sums_take_digits_and_fail_on_overflow() {
    assert_eq!(reduce("LongSumReducer", "=1|a=+2|a=007|a=007|b=-1"), Ok(records("=1|a=16|b=-1")));
    assert_eq!(reduce("LongSumReducer", ""), Ok(records("")));
    let most = "LongValueSum:a=9223372036854775807";
    for name in ["LongSumReducer", "aggregate"] {
        assert!(reduce(name, format!("{most}|{most}")).unwrap_err().contains("overflows 64 bits"));
        assert!(reduce(name, format!("{most}|LongValueSum:a=1|LongValueSum:a=-1")).is_ok());
    }
    assert!(reduce("IntSumReducer", "a=2147483647|a=1").unwrap_err().contains("overflows 32 bits"));
}

#[test]
fn combiners_keep_the_types_of_their_input() {
    let typed = records(b"LongValueSum:a=\x01\x02|LongValueSum:a=\x01\x03");
    for name in ["LongSumReducer", "aggregate"] {
        let class = find(name, Role::Combiner, &[]).unwrap();
        for value in [Kind::Text, Kind::Long, Kind::Typed] {
            assert_eq!(class.output(Schema { key: Kind::Text, value }), Schema { key: Kind::Text, value });
        }
        let schema = Schema { key: Kind::Text, value: Kind::Typed };
        let combined = apply(&class, schema, &typed).unwrap();
        assert_eq!(apply(&find(name, Role::Reducer, &[]).unwrap(), schema, &combined).unwrap()[0].1, b"5");
    }
}

#[test]
fn aggregates_are_the_same_after_any_number_of_combiners() {
    let reducer = find("aggregate", Role::Reducer, &[]).unwrap();
    for (type_name, values, report) in [
        ("longvaluesum", &b"1|1|-5"[..], &b"-3"[..]),
        ("LongValueMax", b"-7|-3|-9", b"-3"),
        ("LongValueMin", b"7|3|9", b"3"),
        ("DoubleValueSum", b"5e6|5e6|0.5", b"1.00000005E7"),
        ("StringValueMax", "\u{ffff}|\u{10000}|a".as_bytes(), "\u{ffff}".as_bytes()),
        ("StringValueMin", b"b|\xff|a\xff", b"a\xff"),
        ("UniqValueCount", b"\xff|\xfe||\xff|\xff", b"3"),
        ("ValueHistogram", b"a|a|b\tc\t5|a", b"2\t3\t5\t5\t4.0\t1.0"),
    ] {
        let group = |name| {
            let key = format!("{type_name}:{name}").into_bytes();
            values.split(|&byte| byte == b'|').map(move |value| (key.clone(), value.to_vec()))
        };
        let mut input: Records = group("x:y").chain(group("z")).collect();
        for _ in 0..3 {
            let expected = vec![(b"x:y".to_vec(), report.to_vec()), (b"z".to_vec(), report.to_vec())];
            assert_eq!(apply(&reducer, Schema::TEXT, &input), Ok(expected), "{type_name}");
            input = apply(&reducer.combiner().unwrap(), Schema::TEXT, &input).unwrap();
        }
    }
}

#[test]
fn aggregate_errors_quote_the_record() {
    for (input, expected) in [
        ("LongValueSum:a= 1", r#"the value " 1" of key "LongValueSum:a" is not a whole number"#),
        ("DoubleValueSum:a=inf", r#"the value "inf" of key"#),
        ("ValueHistogram:a=x\ty", r#"the value "x\ty" of key"#),
        ("Mean:a=1", r#"the key "Mean:a" is not TYPE:NAME"#),
        ("LongValueSum=1", r#"the key "LongValueSum" is not TYPE:NAME"#),
    ] {
        let error = reduce("aggregate", input).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn fields_are_picked_by_number() {
    let map = |spec, input| select(Role::Mapper, ",", spec, OFFSETS, input);
    assert_eq!(map("2,0:3-,1", "0=a,b,c,d,e,,|9=x"), records("c,a=b,d,e|,x="));
    assert_eq!(map(":-1", "0=a,b,c"), records("a,b="));
    assert_eq!(map("0,1-:2", "0=a,b,c"), records("a=c"));
    assert_eq!(map("0-:", "0=a,b,c"), records("a,b,c="));
    let reducer = find("FieldSelectionReducer", Role::Reducer, &[("spec", ":1")]).unwrap();
    assert_eq!(reducer.output(Schema::TEXT), Schema { key: Kind::Null, value: Kind::Text });
    for spec in ["x:1", "0:1-99999999999", ":", "0:1:2"] {
        assert!(find("FieldSelectionMapper", Role::Mapper, &[("spec", spec)]).unwrap_err().contains(spec));
    }
}

#[test]
fn a_key_is_a_field_of_its_own_and_the_separator_is_literal() {
    for role in [Role::Mapper, Role::Reducer] {
        assert_eq!(select(role, ".*", "1:2,0", Schema::TEXT, "k=a.*b"), records("a=b.*k"));
    }
}

#[test]
fn patterns_mean_what_they_do_in_java() {
    for (pattern, group, text, expected) in [
        (r"id=(?<name>[a-z]+)(\d*)", "2", "id=a1 id=b", "1;;"),
        (r"\w+|\d|\s", "0", "café٣\u{a0}", "caf;"),
        (r"\b\w+\b", "0", "café au", "au;"),
        ("a*", "0", "aé", "a;;;"),
        ("(?i)[a-c]é", "0", "Bé BÉ", "Bé;"),
        ("(?iu)é", "0", "É", "É;"),
        (r"\Q.*\E\<[]~~&-]+", "0", "a.*<]~&-", ".*<]~&-;"),
        (r"(\p{Alpha}+$)", "1", "éa b\n", "b;"),
        (".+", "0", "a\u{2028}b", "a;b;"),
    ] {
        assert_eq!(matches(pattern, group, text.as_bytes()), Ok(expected.into()), "{pattern}");
    }
}

#[test]
fn matches_keep_invalid_bytes() {
    assert_eq!(matches(r"\S+", "0", b"a\xff \xfe\xc3\xa9"), Ok(b"a\xff;\xfe\xc3\xa9;".into()));
}

#[test]
fn patterns_that_cannot_be_honoured_are_refused() {
    for (pattern, group, cause) in [
        ("a(?=b)", "0", "look-ahead"),
        ("(?<!a)b", "0", "look-behind"),
        (r"(a)\1", "0", "back-reference"),
        ("a*+", "0", "possessive"),
        ("(?x)a", "0", "flag x"),
        (r"\p{InGreek}", "0", "InGreek"),
        ("(a", "0", "unclosed group"),
        ("(a)", "2", "no group 2"),
        ("a|(b)", "1", r#"takes no part in a match in "a""#),
    ] {
        let error = matches(pattern, group, b"a").unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(find("RegexMapper", Role::Mapper, &[]).unwrap_err().contains("mapreduce.mapper.regex"));
}
