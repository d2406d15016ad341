//! `-bisect`, `-skipBad`, `-keep` and `streamrun check`.

mod bisect;
mod check;
mod skip_bad;

use crate::support::Sandbox;

/// Prints each line, and fails on one that holds `bad`.
const PICKY: &str = r#"exec awk '/bad/ { print "cannot take " $0 > "/dev/stderr"; exit 3 } { print }'"#;

/// Lines `1` to `count`, with ` bad` after the numbers in `bad`.
fn numbered(count: usize, bad: &[usize]) -> String {
    (1..=count).map(|line| format!("{line}{}\n", if bad.contains(&line) { " bad" } else { "" })).collect()
}

#[test]
fn keep_saves_what_each_stage_read_and_wrote() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "b\na\n");
    sandbox.sh("streamrun -input in -mapper cat -mapper 'tr ab AB' -reducer 'cut -f1' -keep kept").succeeds();
    assert_eq!(
        sandbox.names("kept/map-00000"),
        ["mapper-1.in", "mapper-1.out", "mapper-2.in", "mapper-2.out"]
    );
    assert_eq!(sandbox.read("kept/map-00000/mapper-2.in"), "b\na\n");
    assert_eq!(sandbox.read("kept/map-00000/mapper-2.out"), "B\nA\n");
    assert_eq!(sandbox.read("kept/reduce-00000/reducer.in"), "A\t\nB\t\n");
    assert_eq!(sandbox.read("kept/reduce-00000/reducer.out"), "A\nB\n");
}

#[test]
fn keep_holds_the_failed_run_and_no_probe() {
    let sandbox = Sandbox::new();
    sandbox.write("in", numbered(9, &[7])).script("picky", PICKY);
    sandbox.sh("streamrun -input in -mapper picky -keep kept -bisect").fails(&["in:7:"]);
    assert_eq!(sandbox.names("kept/map-00000"), ["mapper.in", "mapper.out"]);
    assert_eq!(sandbox.read("kept/map-00000/mapper.in"), numbered(9, &[7]));
}

#[test]
fn keep_is_refused_within_the_output() {
    let sandbox = Sandbox::new();
    sandbox.sh("streamrun -mapper cat -output out -keep ./out/kept").fails(&["-keep", "in the output"]);
    assert!(sandbox.names("").is_empty());
}
