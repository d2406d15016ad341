//! Nothing that a job uses is replaced, and no secret is shown.

use crate::support::Sandbox;

#[test]
fn overwrite_spares_what_a_job_uses_however_it_is_named() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in", "x\n")
        .script("out/bin/tool", "cat")
        .write("out/lib/table", "x\n")
        .write("out/my file", "");
    sandbox.sh("mkdir shipped; ln -s ../out/lib/table shipped/link; ln -s ../../in out/lib/back; ln -s out/lib/back twice").succeeds();
    sandbox.sh("echo \"#!$PWD/out/bin/tool\" > script; chmod +x script").succeeds();
    for flags in [
        r#"-mapper "sh -c 'sh out/bin/tool|cat'""#,
        r#"-mapper "sh -c 'cat \"out/my file\"'""#,
        "-mapper 'grep --file=out/lib/table'",
        "-mapper 'grep -fout/lib/table'",
        r#"-mapper "sh -c 'cat out/lib/t*'""#,
        "-mapper tool",
        r#"-mapper "sh -c 'cat | tool'""#,
        "-mapper ./script",
        "-mapper cat -cmdenv TABLE=out/lib/table",
        "-mapper cat -cmdenv PYTHONPATH=other:out/lib",
        "-mapper cat -D table=out/lib/table",
        "-mapper cat -files shipped",
        "-mapper cat -input twice",
        "-mapper cat -partitioner out/bin/tool",
    ] {
        let job = format!("PATH=$PWD/out/bin:$PATH streamrun -input in -output out -overwrite {flags}");
        sandbox.sh(&job).fails(&["-overwrite will not replace"]);
    }
    sandbox
        .sh("streamrun -input in -output out -overwrite -mapper \"awk '{ print out }'\" -D place=$PWD/out")
        .succeeds();
}

#[test]
fn a_report_spares_them_too() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "x\n").write("lib/model.json", "{}");
    for flags in [
        r#"-mapper "sh -c 'cat <lib/model.json'""#,
        "-mapper cat -cmdenv MODEL=lib/model.json",
        "-mapper cat -files lib",
    ] {
        sandbox.sh(&format!("streamrun -input in -report lib/model.json {flags}")).fails(&["would replace"]);
    }
    assert_eq!(sandbox.read("lib/model.json"), "{}");
}

#[test]
fn no_value_of_a_variable_is_shown_whatever_its_name() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "1\n0\n");
    let variables = "-cmdenv WHERE=hidden-1 -D mapreduce.map.env=WHO=hidden-2 -D my.password=hidden-3";
    let job = format!(
        "streamrun -input in -mapper 'awk \"$1 == 0 {{ exit 1 }} # my_password\"' {variables} -verbose"
    );
    let ran =
        sandbox.sh(&format!("{job} -bisect -report r.json -report r.html")).fails(&["WHERE=\"$WHERE\""]);
    let dry = sandbox.sh(&format!("{job} -dryRun")).succeeds();
    for text in [ran.stderr, dry.stdout, sandbox.read("r.json"), sandbox.read("r.html")] {
        assert!(!text.contains("hidden-"), "{text}");
    }
}
