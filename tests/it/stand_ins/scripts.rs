//! What scripts that were written for a real Hadoop expect to find.

use super::{ROOT, Site};

fn site_file(default: &str) -> String {
    format!(
        "<configuration><property><name>fs.default.name</name><value>{default}</value></property></configuration>"
    )
}

#[test]
fn each_switch_makes_paths_local() {
    for (setup, options, flags) in [
        ("true", "", "-fs local"),
        ("true", "", "-D fs.defaultFS=file:///"),
        ("true", "", "-conf site/etc/hadoop/core-site.xml"),
        ("true", "--config site/etc/hadoop", ""),
        ("export HADOOP_CONF_DIR=$PWD/site/etc/hadoop", "", ""),
        ("export HADOOP_HOME=$PWD/site", "", ""),
        ("streamrun shim ../bin -standalone", "", ""),
    ] {
        let site = Site::new();
        site.0.write("in/a", "local\n").write("site/etc/hadoop/core-site.xml", site_file("file:///"));
        let job = format!(
            "hadoop {options} jar streaming.jar {flags} -input in,hdfs:///in -output out -mapper cat"
        );
        site.sh(&format!("{setup} && {job} && hadoop {options} fs {flags} -cat 'out/part-*'"))
            .prints("a 2\t\nb 1\t\nlocal\t\n");
        assert_eq!(site.0.names("out"), ["_SUCCESS", "part-00000"]);
    }
}

#[test]
fn standalone_mode_is_off_unless_it_is_chosen() {
    let site = Site::new();
    site.0.write("in/a", "local\n").write("cluster/core-site.xml", site_file("hdfs://nn:9000"));
    site.sh("streamrun shim ../bin -standalone && hdfs getconf -confKey fs.defaultFS").prints("file:///\n");
    site.sh("hadoop --config cluster fs -rm -r -f in && hadoop fs -fs hdfs://nn -rm -r -f in").prints("");
    site.sh("hdfs --config cluster getconf -confKey fs.defaultFS").prints("hdfs://nn:9000\n");
    site.sh("streamrun shim ../bin && hadoop fs -rm -r -f in").prints("");
    assert_eq!(site.0.read("in/a"), "local\n");

    site.0.write("../etc/hadoop/core-site.xml", site_file("hdfs://nn:9000"));
    site.sh("streamrun shim ../bin -standalone").fails(&["core-site.xml exists"]);
    site.0.write("../etc/hadoop/core-site.xml", "<configuration>");
    site.sh("hadoop fs -ls").fails(&["core-site.xml: line 1"]);
}

#[test]
fn the_jars_lie_where_a_release_has_them() {
    let site = Site::new();
    let version = "$(hadoop version | awk 'NR == 1 { print $2 }')";
    for (dir, home) in [("kit/bin", "kit"), ("flat", "flat")] {
        let jar = format!("{home}/share/hadoop/tools/lib/hadoop-streaming-{version}.jar");
        site.sh(&format!("streamrun shim {dir} && test -f {jar}")).succeeds();
    }
}

#[test]
fn wordcount_counts() {
    let site = Site::new();
    site.sh("printf 'b  b\\tc\\n' | hadoop fs -put - more").succeeds();
    let examples = "hadoop jar ../share/hadoop/mapreduce/hadoop-mapreduce-examples-*.jar";
    site.sh(&format!("{examples} wordcount -D a=b -Dc=d /in more out && hadoop fs -cat out/part-r-00000"))
        .prints("1\t1\n2\t1\na\t1\nb\t3\nc\t1\n");
    assert_eq!(site.sh(&format!("{examples} wordcount /in")).says(&["Usage: wordcount"]).code, Some(2));
    site.sh(&format!("{examples} pi 1 1")).fails(&["no JVM"]);
}

#[test]
fn questions_have_answers() {
    let site = Site::new();
    site.sh("hadoop fs -cat $(hdfs getconf -confKey fs.defaultFS)/in/a").prints("b 1\na 2\n");
    site.sh("hdfs getconf -confKey dfs.block.size").prints("134217728\n");
    assert_eq!(site.sh("hdfs getconf -confKey no.such").says(&["no.such is missing"]).code, Some(255));
    site.sh("hdfs dfsadmin -report | grep -e Live -e 'DFS Used:'")
        .prints("DFS Used: 8 (8 B)\nLive datanodes (1):\nDFS Used: 8 (8 B)\n");
    site.sh("hadoop fs -df | awk '{ print $1, NR == 1 ? $5 : $2 == $3 + $4 }'")
        .prints("Filesystem Use%\nhdfs://localhost:8020 1\n");
}

#[test]
fn typed_bytes_are_loaded_and_dumped() {
    let site = Site::new();
    let long = [&b"\x00\x00\x10\x00\x00"[..], &[7; 1 << 20]].concat();
    let pairs = [&b"\x07\0\0\0\x03ant\x03\0\0\0\x06"[..], &long, b"\x02\x01"].concat();
    site.0.write("pairs", &pairs).write("cut", &pairs[..20]);
    site.sh("mapred streaming loadtb d/pairs < pairs && hadoop jar streaming.jar dumptb d | cmp - pairs")
        .prints("");
    site.sh("hadoop fs -text d/pairs | head -1").prints("ant\t6\n");
    site.sh("mapred streaming loadtb d/pairs < pairs").fails(&["File exists"]);
    site.sh("mapred streaming loadtb d/cut < cut").fails(&["ends inside the pair that starts at byte 13"]);
    assert_eq!(site.0.names(format!("{ROOT}/user/ann/d")), ["pairs"]);
    site.sh("mapred streaming dumptb '/in/*'")
        .prints("\x04\0\0\0\0\0\0\0\0\x07\0\0\0\x03b 1\x04\0\0\0\0\0\0\0\x04\x07\0\0\0\x03a 2");
    site.sh("mapred streaming dumptb /gone").fails(&["No such file"]);
}

#[test]
fn stages_see_what_is_shipped_and_from_where() {
    let site = Site::new();
    site.0.script(
        "map",
        r#"echo "$mapred_cache_files $mapreduce_job_cache_archives $mapreduce_job_submithostname""#,
    );
    site.sh("tar cf - map | hadoop fs -put - /m.tar").succeeds();
    site.stream("-input /in -output /out -cacheFile /in/a#a /m.tar -cacheArchive /m.tar#m -mapper m/map")
        .succeeds();
    let host = nix::unistd::gethostname().unwrap();
    site.sh("hadoop fs -cat /out/part-00000")
        .prints(&format!("hdfs:///in/a#a,hdfs:///m.tar hdfs:///m.tar#m {}\t\n", host.display()));
}

#[test]
fn an_empty_reducer_or_combiner_is_none() {
    let site = Site::new();
    site.stream("-input /in -output /out -mapper cat -combiner '' -reducer ''").succeeds();
    site.sh("hadoop fs -cat /out/part-00000").prints("a 2\t\nb 1\t\n");
}

#[test]
fn a_program_may_be_named_by_its_url() {
    let site = Site::new();
    site.sh("printf '#!/bin/sh\\ntr a-z $1\\n' | hadoop fs -put - /code/tr.sh").succeeds();
    site.stream("-input /in -output /out -mapper 'hdfs:///code/tr.sh b-z' -reducer 'hdfs:///code/tr.sh A-Z'")
        .succeeds();
    site.sh("hadoop fs -cat /out/part-00000").prints("B 2\t\nC 1\t\n");
}

#[test]
fn a_class_is_run_as_its_flag_or_answered_with_it() {
    let site = Site::new();
    let job = r#"-input /in -output /out -mapper "tr ' ' '\t'""#;
    site.stream(&format!("{job} -outputformat com.example.MultipleCSVOutputFormat")).fails(&["-outputByKey"]);
    site.stream(&format!("{job} -outputformat org.apache.hadoop.mapred.lib.LazyOutputFormat"))
        .fails(&["-lazyOutput"]);
    site.stream(&format!("{job} -inputformat com.example.CombinedInputFormat")).fails(&["-joinFiles"]);
    site.stream(&format!("{job} -inputformat com.example.CsvNLineInputFormat")).fails(&["-inputformat csv"]);
    site.stream(&format!("{job} -reducer org.apache.hadoop.mapred.lib.ChainReducer")).fails(&["-postmapper"]);
    site.stream(&format!("{job} -libjars nicknack.jar -outputformat nicknack.MultipleValueOutputFormat"))
        .succeeds();
    site.sh("hadoop fs -cat /out/b/part-00000 /out/a/part-00000").prints("1\n2\n");
}

#[test]
fn what_tasks_put_into_the_output_appears_with_it() {
    for (flags, output) in [("", format!("{ROOT}/user/ann/out")), ("-fs local", "out".into())] {
        let site = Site::new();
        site.0.script(
            "map",
            r#"set -e; out=$mapred_output_dir
            hadoop fs -put - "$out/seen/lines"
            echo model > model; hadoop fs -put model "$out"
            echo moved > moved; hadoop fs -put moved "$out.tmp"; hadoop fs -mv "$out.tmp" "$out/moved"
            hadoop fs -touchz "$out/spare"; hadoop fs -rm "$out/spare""#,
        );
        site.0.script("reduce", r#"test ! -e "$OUT" && hadoop fs -cat "$mapred_output_dir/m*""#);
        let job =
            format!("{flags} -input hdfs:///in -output out -mapper map -cmdenv OUT=\"$PWD\"/'{output}'");
        site.stream(&format!("{job} -reducer false")).fails(&["reducer failed"]);
        assert_eq!(site.0.names(ROOT), ["in", "user"]);
        assert!(!site.0.path(&output).exists());

        site.stream(&format!("{job} -reducer reduce")).succeeds();
        assert_eq!(site.0.names(&output), ["_SUCCESS", "model", "moved", "part-00000", "seen"]);
        assert_eq!(site.0.read(format!("{output}/seen/lines")), "b 1\na 2\n");
        assert_eq!(site.0.read(format!("{output}/part-00000")), "model\t\nmoved\t\n");
    }
}

#[test]
fn a_put_that_was_killed_in_a_task_is_not_in_the_output() {
    let site = Site::new();
    site.0.script(
        "map",
        r#"mkfifo feed; hadoop fs -put - "$mapred_output_dir/half" < feed & exec 3> feed
        seq 300000 >&3; kill -9 $!; wait; cat"#,
    );
    site.stream("-input /in -output /out -mapper map").succeeds();
    assert_eq!(site.0.names(format!("{ROOT}/out")), ["_SUCCESS", "part-00000"]);
}

#[test]
fn no_task_finds_what_another_left_in_its_folder() {
    for flags in ["", "-fs local"] {
        let site = Site::new();
        site.0.write(format!("{ROOT}/in/b"), "c 3\n").script("map", "cat >> scratch; cat scratch");
        site.stream(&format!("{flags} -input hdfs:///in -output hdfs:///out -mapper map")).succeeds();
        site.sh("hadoop fs -cat /out/part-00000").prints("a 2\t\nb 1\t\nc 3\t\n");
        assert_eq!(site.0.names(""), ["map", ROOT]);
    }
}

#[test]
fn standalone_tasks_find_the_files_of_the_working_directory() {
    let site = Site::new();
    site.0.write("in", "a\nb\n").write("job/stop", "a\n").script("job/map", "grep -v -f job/stop");
    site.stream("-fs local -input in -output out -mapper job/map").succeeds();
    assert_eq!(site.0.read("out/part-00000"), "b\t\n");
    site.0.write("job/plain", "grep -f job/stop");
    site.stream("-fs local -input in -output shipped -file job/plain -mapper job/plain").succeeds();
    assert_eq!(site.0.read("shipped/part-00000"), "a\t\n");
}
