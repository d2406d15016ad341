//! How one job's output reaches the others, and what it may replace.

use super::{Flows, RESUME};
use crate::support::Sandbox;

/// Comes last in its file, and writes its input to `list`.
const LIST: &str = "[jobs.list]\ninput = '${input}'\noutput = '${mid}'\noverwrite = true\nmapper = 'cat'\n";
const PARAMS: &str = "[params]\ninput = 't/input'\noutput = 'out'\nmid = 'list'\npart = 'list/part-00000'\n";

/// The job `pick` has these keys, and `list` holds a stale result.
fn picking(keys: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let pick =
        format!("[jobs.pick]\ninput = '${{input}}'\noutput = '${{output}}'\nreducer = 'uniq'\n{keys}\n");
    sandbox.write("flow.toml", [PARAMS, &pick, LIST].concat()).write("list/part-00000", "stale\t1\n");
    sandbox.write("t/input", "fresh\t1\n").write("t/expected", "fresh\t1\n");
    sandbox.script("show.sh", "cat \"${1#*=}\"").script("env.sh", "cat \"$table\"");
    sandbox
}

#[test]
fn a_path_in_another_output_is_waited_for_and_followed() {
    let conf = "<configuration><property><name>table</name><value>list/part-00000</value></property></configuration>";
    for (keys, flags) in [
        (r#"mapper = "sh -c 'cat list/part-00000'""#, ""),
        (r#"mapper = "sh -c 'true;cat<./list/part-00000|cat'""#, ""),
        (r#"mapper = '''sh -c 'cat "$PWD/list"/part-*' '''"#, ""),
        (r#"mapper = "sh -c 'cat ${mid}/part-*'""#, ""),
        (r#"mapper = '''sh -c 'cat "$0"/part-*' ${mid}'''"#, ""),
        ("mapper = './show.sh --table=list/part-00000'", ""),
        ("mapper = './show.sh ${part}'", ""),
        ("mapper = './env.sh'\ncmdenv.table = 'list/part-00000'", ""),
        ("mapper = './env.sh'\nD.table = '${part}'", ""),
        ("mapper = './env.sh'\nconf = 'c.xml'", ""),
        ("mapper = './env.sh'", "-D table=list/part-00000"),
    ] {
        let sandbox = picking(keys);
        sandbox.write("c.xml", conf).write("../tmp/a b/.keep", "");
        let run = |command: &str| sandbox.run(&format!("TMPDIR=\"$TMPDIR/a b\" streamrun {command} {flags}"));
        assert!(run("flow -graph").succeeds().stdout.ends_with("job_list --> job_pick\n"), "{keys}");
        run("test").succeeds();
        run("flow").succeeds();
        assert_eq!(sandbox.read("out/part-00000"), "fresh\t1\n", "{keys}");
    }
}

#[test]
fn check_follows_a_path_in_another_output() {
    let sandbox = picking(r#"mapper = "sh -c 'cat list/part-*'""#);
    sandbox.run("rm -r list; streamrun check flow.toml").succeeds();
}

#[test]
fn a_bare_name_is_waited_for_and_never_changed() {
    let sandbox = picking("mapper = './both.sh list'");
    sandbox.script("both.sh", "[ $1 = list ] && cat $1/part-*");
    sandbox.run("streamrun test && streamrun flow -quiet && cat out/part-*").succeeds();
    assert_eq!(sandbox.read("out/part-00000"), "fresh\t1\n");
    let sandbox = picking(r#"mapper = "awk '{ list = 4; n = 4; print $1, list/n }' OFS=\\t""#);
    sandbox.run("streamrun test").succeeds();
}

#[test]
fn a_word_or_a_parameter_that_looks_like_an_output_makes_no_cycle() {
    let sandbox = Sandbox::new();
    let flow = "[jobs.a]\ninput = 'in'\nmapper = \"awk '{ out = $0; print out }'\"\n\
                [jobs.b]\ninput = '${jobs.a}'\noutput = '${output}'\n[jobs.apart]\ninput = 'in'\n";
    let chart = sandbox.write("flow.toml", flow).run("streamrun flow -graph -D output=out").succeeds().stdout;
    assert!(chart.ends_with("\"]\n    job_a --> job_b\n"), "{chart}");
}

#[test]
fn overwrite_spares_what_another_job_uses() {
    let first = "[jobs.a]\ninput = 'in'\noutput = 'data'\noverwrite = true\n[jobs.b]\noutput = 'out'\n";
    for keys in [
        "input = 'data/raw.txt'",
        "input = 'data'",
        "input = ['${jobs.a}', 'data/part-00000,data/r*']",
        "input = 'link'",
        "input = 'data/away'",
        "input = 'in'\nfiles = 'data/raw.txt'",
        "input = 'in'\nmapper = \"sh -c 'grep -f data/raw.txt'\"",
        "input = 'in'\ncmdenv.TABLE = 'data/raw.txt'",
        "input = '${previous}'\nrepeat = 1\nstart = 'data/raw.txt'",
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .write("flow.toml", format!("{first}{keys}"))
            .write("in", "x\n")
            .write("data/raw.txt", "only\n");
        sandbox.run("ln -s data/raw.txt link; ln -s ../in data/away").succeeds();
        for line in ["streamrun flow", RESUME] {
            sandbox.run(line).fails(&["job a: overwrite will not replace", "job b"]);
            assert_eq!(sandbox.read("data/raw.txt"), "only\n");
        }
    }
}

#[test]
fn overwrite_spares_the_flows_file() {
    let sandbox = Sandbox::new();
    sandbox
        .write("data/f.toml", "[jobs.a]\ninput = 'in'\noutput = 'data'\noverwrite = true\n")
        .write("in", "");
    sandbox.run("ln -s data/f.toml flow.toml; streamrun flow").fails(&["the flow's file"]);
}

#[test]
fn a_flow_runs_again_over_its_own_output() {
    let sandbox = Sandbox::new();
    let flow = "[jobs.a]\ninput = 'in'\noutput = 'data'\noverwrite = true\nmapper = './a.sh'\n\
                [jobs.b]\ninput = 'data/side'\n[jobs.c]\ninput = '${jobs.a}'\n";
    sandbox.write("flow.toml", flow).write("in", "x\n").write("data/stray", "");
    sandbox.script("a.sh", "[ ! -e broken ] && cat > ${mapreduce_task_output_dir#file:}/side");
    sandbox.run("streamrun flow && streamrun flow").succeeds();
    sandbox.run("touch broken; streamrun flow").fails(&["mapper failed"]);
    sandbox.run("rm broken; streamrun flow").succeeds();
}

#[test]
fn only_declared_outputs_are_flushed() {
    let sandbox = Sandbox::new();
    let flow = "[jobs.a]\ninput = '${input}'\nmapper = './sync.sh'\n\
                [jobs.b]\ninput = '${jobs.a}'\noutput = '${output}'\nmapper = './sync.sh'\n";
    sandbox.write("flow.toml", flow).script("sync.sh", "cat; echo ${streamrun_output_sync:-default}");
    sandbox.write("t/input", "").write("t/expected", "false\t\nfalse\t\n").run("streamrun test").succeeds();
    sandbox.run("streamrun flow -D input=t/input -D output=o && cat o/*").prints("default\t\nfalse\t\n");
}

#[test]
fn records_hold_nothing_by_which_to_know_a_variable() {
    let sandbox = Sandbox::new();
    let flow = "[jobs.a]\ninput = 'in'\noutput = 'out'\nmapper = 'cat'\ncmdenv.X = 'hush'\n";
    sandbox.write("flow.toml", flow).write("in", "x\n").write("hush", "");
    let digest = "streamrun flow && ! grep -r hush ../state && grep -rho 'X\":\"[0-9a-f]*\"' ../state";
    let first = sandbox.run(digest).succeeds().stdout;
    sandbox.run(&format!("rm -r out; {digest}")).prints(&first);
    assert_ne!(sandbox.run(&format!("rm -r out ../state; {digest}")).succeeds().stdout, first);
}

#[test]
fn a_failed_stage_is_heard_once() {
    let sandbox = Sandbox::new();
    sandbox.write("flow.toml", "[jobs.a]\ninput = '${input}'\noutput = '${output}'\nmapper = './a.sh'\n");
    sandbox.script("a.sh", "echo first >&2; seq 50 >&2; echo final >&2; exit 1");
    sandbox.write("t/input", "x\n").write("t/expected", "");
    for line in ["streamrun flow -D input=t/input -D output=o 2>&1", "streamrun test"] {
        let said = sandbox.run(line).stdout;
        assert_eq!(["first\n", "final\n"].map(|word| said.matches(word).count()), [1, 1], "{said}");
    }
}

#[test]
fn a_dotted_property_gets_a_hint() {
    let sandbox = Sandbox::new();
    for (keys, hint) in [
        ("mapreduce.job.reduces = 2", r#"goes under D, as in D = { "mapreduce.job.reduces" = ... }"#),
        ("io.sort.mb = 2", r#"goes under D, as in D = { "io.sort.mb" = ... }"#),
        ("D = { a.compress = true, a.compress.codec = 'x' }", r#"quote it: "a.compress.codec""#),
        ("[jobs.a.D]\na.compress.codec = 'x'\na.compress = true", r#"quote it: "a.compress""#),
    ] {
        sandbox
            .write("flow.toml", format!("[jobs.a]\ninput = 'in'\n{keys}\n"))
            .run("streamrun flow")
            .fails(&[hint]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_shows_only_the_counters_that_say_something() {
    let sandbox = Sandbox::new();
    sandbox.write("flow.toml", "[jobs.a]\ninput = 'in'\nmapper = './a.sh'\n").write("in", "x\ny\n");
    sandbox
        .script("a.sh", "head -1; echo reporter:counter:My,some,3 >&2; echo reporter:counter:My,none,0 >&2");
    let on_terminal = "python3 -c 'import pty; pty.spawn([\"streamrun\", \"flow\"])'";
    let shown = sandbox.run(on_terminal).succeeds().stdout;
    assert!(
        shown.contains("some=3") && shown.contains("2 records in, 1 out") && !shown.contains("=0"),
        "{shown}"
    );
    sandbox.run("streamrun flow").succeeds().says(&["none=0", "Map input records=2"]);
}

#[test]
fn a_record_reaches_the_next_job_as_it_was_written() {
    let records: [&[u8]; 4] = [b"k\tone\rtwo\n", b"\xef\xbb\xbfk\tv\n", b"\xff\xfek\tv\n", b"\x1f\x8bk\tv\n"];
    for record in records {
        for keys in [
            "input = '${jobs.a}'",
            "input = 'mid.gz/part-*'",
            "input = '${previous}'\nrepeat = 2\nstart = 'mid.gz'",
        ] {
            let sandbox = Sandbox::new();
            let first = "[jobs.a]\ninput = 'in'\noutput = 'mid.gz'\nmapper = 'cat record'\n";
            sandbox.write("flow.toml", format!("{first}[jobs.b]\noutput = 'out'\nmapper = 'cat'\n{keys}"));
            sandbox.write("in", "x\n").write("record", record);
            sandbox.run("streamrun flow && cmp record out/part-00000").succeeds();
        }
    }
}

#[test]
fn a_pipe_serves_every_job_and_every_test() {
    let sandbox = Sandbox::new();
    let job = |name| format!("[jobs.{name}]\ninput = '${{pipe}}'\nmapper = 'wc -l'\n");
    let last = "[jobs.c]\ninput = ['${jobs.a}', '${jobs.b}']\noutput = '${output}'\nfiles = '${pipe}#p'\n\
                mapper = 'cat'\nreducer = \"sh -c 'cat; wc -l < p'\"\n";
    let counts = "30000\t\n".repeat(3);
    sandbox.write("flow.toml", job("a") + &job("b") + last);
    for test in ["t", "u"] {
        sandbox.write(format!("{test}/input"), "").write(format!("{test}/expected"), &counts);
    }
    sandbox.run("seq 30000 | streamrun flow -D pipe=/dev/stdin -D output=o && cat o/*").prints(&counts);
    sandbox.run("seq 30000 | streamrun test -D pipe=/dev/stdin").succeeds();
    sandbox.run("mkfifo fifo; seq 30000 > fifo & streamrun test -D pipe=fifo").succeeds();
}
