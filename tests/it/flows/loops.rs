//! Jobs that repeat.

use super::{Flows, RESUME, scratch_folders};
use crate::support::Sandbox;

/// Each round logs its number, appends it to the value, and counts how far it is from round 3.
fn growing(keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let flow = format!(
        "[params]\ninput = 't/input'\noutput = 'out'\n[jobs.grow]\nstart = '${{input}}'\ninput = '${{previous}}'\n\
         output = '${{output}}'\nmapper = './round.sh ${{round}}'\n{keys}\n"
    );
    let round = "echo $1 >> log; [ ! -e ../fail-$1 ] || exit 1; sed \"s/\\$/$1/\"
                 [ $1 = 3 ] || echo reporter:counter:My,left,$((3 - $1)) >&2";
    sandbox.write("flow.toml", flow).write("t/input", "k\t0\n").script("round.sh", round);
    sandbox
}

#[test]
fn a_loop_ends_after_its_rounds_or_when_its_counter_says_so() {
    for (keys, rounds) in [
        ("repeat = 1", "1"),
        ("repeat = 4", "1234"),
        ("repeat = 9\nuntil = 'My.left <= 1'", "12"),
        ("repeat = 3\nuntil = 'My.left == 0'", "123"),
    ] {
        let sandbox = growing(keys);
        let result = format!("k\t0{rounds}\n");
        sandbox.write("t/expected", &result).run("streamrun test && streamrun flow").succeeds();
        assert_eq!((sandbox.ran(), sandbox.read("out/part-00000")), (rounds.into(), result));
        assert_eq!(sandbox.names("out"), ["_SUCCESS", "part-00000"]);
        assert!(scratch_folders(&sandbox).is_empty());
    }
}

#[test]
fn a_loop_that_never_meets_until_leaves_no_output() {
    for (until, said) in [
        ("My.left > 5", "none of the 2 rounds met"),
        ("My.lfet <= 0", "never reported; did you mean My.left?"),
    ] {
        let sandbox = growing(&format!("repeat = 2\nuntil = '{until}'"));
        sandbox.run("streamrun flow").fails(&[said]);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn resume_goes_on_from_the_last_round_that_still_stands() {
    let edit = |script: &str| format!("sed '{script}' flow.toml > new; mv new flow.toml");
    for (change, rounds) in [
        ("true", "34"),
        (&edit("s/repeat = 4/repeat = 5/"), "345"),
        (&edit("s/repeat = 4/repeat = 1/"), "1"),
        ("echo '# new' >> round.sh", "1234"),
        ("printf 'j\\t0\\n' > t/input", "1234"),
        ("echo new > ../extra-2", "1234"),
        ("rm $TMPDIR/streamrun-flow-*/*/round-2/part-00000", "1234"),
    ] {
        let sandbox = growing("repeat = 4\ncmdenv.EXTRA = '../extra-${round}'");
        sandbox.run("touch ../fail-3; streamrun flow").fails(&["round 3"]);
        sandbox.run(&format!("rm ../fail-3 log; {change}; {RESUME}")).succeeds();
        assert_eq!(sandbox.ran(), rounds, "after: {change}");
        let last = rounds.chars().last().unwrap();
        assert!(sandbox.read("out/part-00000").ends_with(&format!("\t{}\n", String::from_iter('0'..=last))));
        sandbox.run(RESUME).succeeds().says(&["up to date"]);
    }
}

#[test]
fn a_finished_loop_runs_again_if_it_would_end_elsewhere_and_always_without_resume() {
    let sandbox = growing("repeat = 2\noverwrite = true");
    sandbox.run("touch ../fail-2; streamrun flow; rm ../fail-2 log; streamrun flow").succeeds();
    assert_eq!(sandbox.ran(), "12");
    sandbox.run(&format!("sed s/'t = 2'/'t = 3'/ flow.toml > new; mv new flow.toml; {RESUME}")).succeeds();
    assert_eq!(sandbox.read("out/part-00000"), "k\t0123\n");
}

#[test]
fn a_plan_and_a_chart_show_the_loop() {
    let sandbox = growing("repeat = 9\nuntil = 'My.left < 1'");
    let plan = sandbox.run("streamrun flow -dryRun").succeeds().stdout;
    assert!(plan.contains("up to 9 rounds until My.left < 1\n") && plan.contains("./round.sh 1\n"), "{plan}");
    let chart = sandbox.run("streamrun flow -graph").succeeds().stdout;
    assert!(chart.ends_with("job_grow -. \"up to 9 rounds until My.left #60; 1\" .-> job_grow\n"), "{chart}");
}

#[test]
fn mistakes_in_a_loop_are_refused() {
    let sandbox = Sandbox::new();
    for (keys, said) in [
        ("input = 'in'\nrepeat = 0", "line 3: repeat: expected a whole number from 1"),
        ("input = 'in'\nuntil = 'a.b < 1'", "add repeat = N"),
        ("input = 'in'\nrepeat = 2\nuntil = 'a.b = 1'", "line 4: until: expected GROUP.NAME <= NUMBER"),
        ("input = '${previous}'\nrepeat = 2", "needs start"),
        ("input = '${previous}'", "only with repeat"),
        ("input = 'in'\nrepeat = 2\noutput = 'o${round}'", "not in its output"),
        ("input = '${previous}'\nrepeat = 2\nstart = 'o/x'\noutput = 'o'", "own output"),
        ("input = 'in'\nworkers = 0", "line 3: workers: expected a whole number from 1"),
    ] {
        sandbox.write("flow.toml", format!("[jobs.a]\n{keys}\n")).run("streamrun flow").fails(&[said]);
    }
}

#[test]
fn check_varies_every_round() {
    let sandbox = growing("repeat = 2");
    sandbox.write("t/input", "a\t0\nb\t0\n").run("streamrun check flow.toml").succeeds();
    sandbox.script("round.sh", "if [ $1 = 2 ]; then head -1; else cat; fi");
    sandbox.run("streamrun check flow.toml").fails(&["job grow: the split boundaries change the result"]);
}
