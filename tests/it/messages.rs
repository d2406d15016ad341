//! The failures that users hit most, each with its cause and its cure.

use crate::support::{Ran, Sandbox};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", "b a\na\n");
    sandbox
}

/// Runs a job on `in`.
fn job(sandbox: &Sandbox, flags: &str) -> Ran {
    sandbox.sh(&format!("streamrun -input in -output out -overwrite {flags}"))
}

fn executable(sandbox: &Sandbox, name: &str, text: &str) {
    sandbox.write(name, text).sh(&format!("chmod +x {name}")).succeeds();
}

#[test]
fn an_exception_comes_with_its_input_and_the_way_to_its_line() {
    let sandbox = sandbox();
    sandbox.write("map.py", "import sys\nfor line in sys.stdin:\n    one, two = line.split()\n");
    job(&sandbox, "-mapper 'python3 map.py'").fails(&[
        "mapper failed with exit status 1",
        "command: python3 map.py",
        "in, bytes 0 to 6",
        "ValueError",
        "-bisect",
    ]);
    job(&sandbox, "-mapper 'python3 map.py' -bisect").fails(&["in:2: a\n", r"printf 'a\n' | python3 map.py"]);
    job(&sandbox, "-mapper cat -reducer false").fails(&["reducer failed", "partition 0 of 1", "-bisect"]);
}

#[test]
fn a_reducer_that_needs_input_is_told_of_its_empty_partition() {
    let ran = job(&sandbox(), "-mapper cat -reducer \"awk 'END { exit NR == 0 }'\" -numReduceTasks 9");
    ran.fails(&["this partition has no records"]);
}

#[test]
fn a_misspelt_script_gets_its_nearest_match() {
    let sandbox = sandbox();
    sandbox.script("mapper.sh", "cat");
    for command in ["maper.sh", "./maper.sh", "sh maper.sh", "python3 maper.sh", "sh -c ./maper.sh"] {
        job(&sandbox, &format!("-mapper '{command}'")).fails(&[
            "maper.sh",
            "/work",
            "did you mean mapper.sh?",
        ]);
    }
}

#[test]
fn a_file_that_was_not_shipped_is_explained() {
    let sandbox = sandbox();
    sandbox.script("map.sh", "cat table.txt").write("table.txt", "");
    job(&sandbox, "-mapper map.sh -file map.sh").fails(&["table.txt", "ship the missing one with -file"]);
}

#[test]
fn only_a_shipped_script_needs_no_run_bit() {
    let sandbox = sandbox();
    sandbox.write("map.sh", "#!/bin/sh\ncat\n");
    job(&sandbox, "-mapper map.sh").fails(&["chmod +x map.sh"]);
    job(&sandbox, "-mapper 'sh -c ./map.sh'").fails(&["chmod +x ./map.sh"]);
    job(&sandbox, "-mapper map.sh -file map.sh").succeeds();
    sandbox.sh("test ! -x map.sh").succeeds();
}

#[test]
fn windows_line_endings_are_named() {
    let sandbox = sandbox();
    executable(&sandbox, "map.py", "#!/usr/bin/env python3\r\nprint(1)\r\n");
    for flags in ["-mapper map.py", "-mapper map.py -file map.py", "-mapper 'sh -c ./map.py'"] {
        job(&sandbox, flags).fails(&["map.py has Windows line endings", "dos2unix"]);
        assert!(!sandbox.path("out").exists());
    }
    sandbox.write("map.sh", "cat\r\n");
    let ran = job(&sandbox, "-mapper 'sh map.sh'").fails(&["map.sh has Windows line endings"]);
    assert!(!ran.stderr.contains("run bit"), "{}", ran.stderr);
}

#[test]
fn a_wrong_first_line_is_named() {
    let sandbox = sandbox();
    for (name, text, cure) in [
        ("map.py", "print(1)\n", "make its first line #!/usr/bin/env python3"),
        ("map", "print(1)\n", "has no #! line"),
        ("map", "#!/no/such/python\n", "the interpreter /no/such/python"),
        ("map", "#!/usr/bin/env no-such-python\n", "the interpreter no-such-python"),
        ("map", "#!python3\n", "write #!/usr/bin/env python3"),
        ("map", "\u{feff}#!/bin/sh\n", "byte-order mark"),
    ] {
        executable(&sandbox, name, text);
        job(&sandbox, &format!("-mapper ./{name}")).fails(&[cure]);
    }
}

#[test]
fn python3_is_offered_where_python_is_absent() {
    let sandbox = sandbox();
    sandbox.script("only/python3", "");
    executable(&sandbox, "map.py", "#!/usr/bin/env python\n");
    for command in ["map.py", "python map.py"] {
        let line = format!("PATH=$PWD/only ../bin/streamrun -input in -mapper '{command}'");
        sandbox.sh(&line).fails(&["this machine has python3"]);
    }
}

#[test]
fn a_shipped_module_imports() {
    let sandbox = sandbox();
    sandbox
        .write("a/map.py", "#!/usr/bin/env python3\nimport helper\n")
        .write("b/helper.py", "print('hi')\n");
    for shipped in ["-file a/map.py b/helper.py", "-files a/map.py,b/helper.py"] {
        sandbox.sh(&format!("streamrun -input in -mapper map.py {shipped}")).prints("hi\t\n");
    }
    job(&sandbox, "-mapper map.py -file a/map.py").fails(&["helper", "ship it with -file"]);
}

#[test]
fn a_shell_operator_is_shown_its_shell() {
    let sandbox = sandbox();
    for command in ["cat | sort", "cat > copy", "cat|sort", "sort -r | uniq", "cat in|sort", "cat in>copy"] {
        job(&sandbox, &format!("-mapper '{command}'")).fails(&["sh -c '", "repeated -mapper"]);
    }
    sandbox.script("deaf", "cat");
    for flags in ["-mapper 'deaf | sort'", "-mapper cat -reducer 'deaf > copy'"] {
        job(&sandbox, flags).succeeds().says(&["warning", "sh -c '"]);
    }
    assert!(!job(&sandbox, "-mapper \"cut -d '|' -f x\"").fails(&[]).stderr.contains("sh -c"));
}

#[test]
fn grep_with_no_match_is_explained() {
    let sandbox = sandbox();
    job(&sandbox, "-mapper 'grep z'").fails(&["no match", "stream.non.zero.exit.is.failure=false"]);
    job(&sandbox, "-mapper \"sh -c 'sort | grep z'\"").fails(&["no match"]);
    job(&sandbox, "-mapper 'grep z' -D stream.non.zero.exit.is.failure=false").succeeds();
}

#[test]
fn output_with_no_tab_gets_a_warning() {
    let sandbox = sandbox();
    let ran = job(&sandbox, "-mapper \"sed 's/$/,1/'\" -reducer cat -numReduceTasks 2");
    ran.succeeds().says(&["tab", "whole line", "stream.map.output.field.separator"]);
}

#[test]
fn options_that_have_no_effect_get_a_warning() {
    let sandbox = sandbox();
    for (flags, cure) in [
        ("-D mapreduce.partition.keycomparator.options=-k1,1n", "KeyFieldBasedComparator"),
        ("-D mapreduce.partition.keypartitioner.options=-k1,1", "KeyFieldBasedPartitioner"),
        (
            "-D mapreduce.partition.keypartitioner.options=-k2,2 -partitioner KeyFieldBasedPartitioner",
            "stream.num.map.output.key.fields=2",
        ),
    ] {
        job(&sandbox, &format!("-mapper cat -numReduceTasks 2 {flags}"))
            .succeeds()
            .says(&["no effect", cure]);
    }
}

#[test]
fn a_huge_property_stops_no_stage() {
    let sandbox = sandbox();
    let property = format!("<property><name>big</name><value>{}</value></property>", "x".repeat(300_000));
    sandbox.write("conf.xml", format!("<configuration>{property}</configuration>"));
    sandbox.sh("streamrun -conf conf.xml -input in -mapper cat").prints("a\t\nb a\t\n");
}

#[test]
fn refused_paths_name_the_flag_that_allows_them() {
    let sandbox = sandbox();
    sandbox.write("tree/inner/file", "a\n");
    sandbox.sh("streamrun -input in -output tree -mapper cat").fails(&["-overwrite"]);
    sandbox
        .sh("streamrun -input tree -mapper cat")
        .fails(&["mapreduce.input.fileinputformat.input.dir.recursive"]);
}

#[test]
fn a_kill_is_told_from_the_timeout() {
    let sandbox = sandbox();
    for body in ["kill -KILL $$", "exit 137"] {
        job(sandbox.script("map", body), "-mapper ./map").fails(&["memory", "-workers", "not the timeout"]);
    }
    for body in ["kill -TERM $$", "exit 143"] {
        job(sandbox.script("map", body), "-mapper ./map").fails(&["SIGTERM", "not mapreduce.task.timeout"]);
    }
    let ran = job(&sandbox, "-mapper 'sleep 60' -D mapreduce.task.timeout=200");
    ran.fails(&["timed out", "raise mapreduce.task.timeout"]);
}

#[test]
fn a_chain_blames_the_stage_that_failed_first() {
    let sandbox = sandbox();
    sandbox.write("in", "line\n".repeat(400_000));
    sandbox.script("dies", "head -c 10; exit 7").script("needs", "[ $(wc -l) -gt 100 ]");
    job(&sandbox, "-mapper cat -mapper dies -mapper needs")
        .fails(&["mapper 2 of 3 failed with exit status 7"]);
    job(&sandbox, "-mapper cat -reducer cat -postmapper dies")
        .fails(&["postmapper failed with exit status 7"]);
}

#[test]
fn a_folder_is_no_program_and_a_dash_is_no_input() {
    let sandbox = sandbox();
    job(sandbox.write("map/main.py", ""), "-mapper ./map").fails(&["./map is a folder"]);
    sandbox.sh("streamrun -input - -mapper cat").fails(&["to read stdin, leave out -input"]);
}

#[test]
fn a_traceback_is_shown_once_for_each_attempt() {
    let sandbox = sandbox();
    sandbox
        .write("map.py", "raise ValueError('no')\n")
        .write("flow.toml", "jobs.only = { input = 'in', mapper = 'python3 map.py' }");
    let failing = "-input in -mapper 'python3 map.py'";
    for (words, attempts) in [
        (failing.into(), 1),
        (format!("{failing} -quiet -bisect"), 1),
        (format!("{failing} -D mapreduce.map.maxattempts=2"), 2),
        (format!("check {failing}"), 1),
        ("flow".into(), 1),
    ] {
        let stderr = sandbox.sh(&format!("streamrun {words}")).fails(&["exit status 1"]).stderr;
        assert_eq!(stderr.matches("ValueError: no").count(), attempts, "{words}: {stderr}");
    }
}
