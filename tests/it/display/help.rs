//! Help, mistyped flags, completions and the man page.

use crate::support::{Sandbox, assert_page_ends_with};

#[test]
fn help_fits_one_screen_in_the_single_dash_spelling() {
    let sandbox = Sandbox::new();
    for command in ["", "flow", "test", "check", "clean", "new", "mappers", "shim", "generate"] {
        let help = sandbox.sh(&format!("streamrun {command} -help")).succeeds().stdout;
        assert!(help.lines().count() <= 40 && help.lines().all(|line| line.len() <= 100), "{help}");
        assert!(help.contains(&format!("Usage:   streamrun {command}")) && !help.contains("--"), "{help}");
        assert!(help.contains("\nExample: streamrun "), "{help}");
        sandbox.sh(&format!("streamrun {command} -h")).prints(&help);
        sandbox.sh(&format!("streamrun {command} --help")).prints(&help);
    }
    let info = sandbox.sh("streamrun -info").succeeds().stdout;
    assert!(info.contains("\n  -cacheArchive LIST... ") && info.contains("\nStages:\n"), "{info}");
    sandbox.sh("streamrun -version").prints(concat!("streamrun ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn mistakes_get_their_cure() {
    let sandbox = Sandbox::new();
    for (words, cure) in [
        ("-maper cat", "unknown flag '-maper'; did you mean '-mapper'?"),
        ("-numreducetasks 2", "did you mean '-numReduceTasks'?"),
        ("–mapper cat", "did you mean '-mapper'?"),
        ("flwo flow.toml", "did you mean 'flow'?"),
        ("flow flow.toml -resum", "did you mean '-resume'?\nstreamrun flow -help"),
        ("-quiet flow flow.toml", "'flow' must come first"),
        ("-mapper python map.py", "needs quotes"),
        ("-mapper cat -output -overwrite", "a value is required for '-output"),
        ("-mapper cat -workers -1", "invalid value '-1' for '-workers"),
        ("-mapper cat -partNames jav", "did you mean java?"),
        (r#""$(printf '%s\377' -)x""#, "unknown flag"),
        ("", "there is no job to run"),
    ] {
        assert_eq!(sandbox.sh(&format!("streamrun {words}")).fails(&[cure]).stdout, "");
    }
}

#[test]
fn values_may_start_with_a_dash_and_need_not_be_utf_8() {
    let sandbox = Sandbox::new();
    sandbox.write("-a", "1\n").write("b", "2\n").write("c", "3\n");
    let line = r#"streamrun -input -a -input b c -D "x=$(printf '\377')" --mapper='sh -c "cat; printenv x | wc -c | xargs"' -reducer=NONE"#;
    sandbox.sh(line).prints("1\t\n2\t\n2\t\n2\t\n3\t\n2\t\n");
}

#[test]
fn bash_completes_flags_with_one_dash() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "complete",
        r#"eval "$(streamrun generate bash)"
           COMP_WORDS=(streamrun "$@") COMP_CWORD=$#
           _streamrun streamrun "${COMP_WORDS[$#]}" "${COMP_WORDS[$#-1]}"
           echo "${COMPREPLY[@]}""#,
    );
    sandbox.sh("bash complete -map").prints("-mapper -mapdebug\n");
    sandbox.sh("bash complete flow -resumeD").prints("-resumeDir\n");
    sandbox.sh("bash complete -partNames j").prints("java\n");
    sandbox.sh("bash complete t").prints("test\n");
}

#[test]
fn every_product_has_the_flags_with_one_dash() {
    let sandbox = Sandbox::new();
    for (product, spelling) in
        [("zsh", "'*-mapper["), ("fish", " -o mapper -r "), ("man", "\\fB\\-keep DIR\\fR\nSave what")]
    {
        let text = sandbox.sh(&format!("streamrun generate {product}")).succeeds().stdout;
        assert!(text.contains(spelling) && text.contains("resume"), "{text}");
        assert!(!text.replace('\\', "").contains("--mapper"), "{text}");
    }
}

#[test]
fn flags_that_do_nothing_are_only_in_info() {
    let sandbox = Sandbox::new();
    for command in ["", "test", "check"] {
        let has_libjars =
            |flag| sandbox.sh(&format!("streamrun {command} {flag}")).stdout.contains("-libjars");
        assert_eq!((has_libjars("-help"), has_libjars("-info")), (false, true), "{command}");
    }
}

/// The flags that `-info` lists: each one's heading, and its row in the manual.
fn rows_of(command: &str) -> Vec<(String, String)> {
    let info = Sandbox::new().sh(&format!("streamrun {command} -info")).succeeds().stdout;
    let unwrapped = regex::Regex::new(r"\n {3,}").unwrap().replace_all(&info, " ");
    let (mut heading, mut rows) = ("", Vec::new());
    for line in unwrapped.lines() {
        match line.strip_prefix("  -").and_then(|row| row.split_once("  ")) {
            Some((flag, about)) => rows.push((heading.into(), format!("| `-{flag}` | {} |\n", about.trim()))),
            None => heading = line.strip_suffix(':').unwrap_or(heading),
        }
    }
    rows
}

#[test]
fn the_manual_has_each_flag_as_info_does() {
    let of_job = rows_of("");
    let mut rows = of_job.clone();
    for command in ["flow", "test", "check", "clean", "shim"] {
        let own =
            rows_of(command).into_iter().filter(|(_, row)| of_job.iter().all(|(_, known)| known != row));
        rows.extend(own.map(|(_, row)| (format!("`streamrun {command}`"), row)));
    }
    let mut tables = String::new();
    for section in rows.chunk_by(|one, other| one.0 == other.0) {
        tables += &format!("\n## {}\n\n| Flag | Meaning |\n| --- | --- |\n", section[0].0);
        tables.extend(section.iter().map(|(_, row)| row.as_str()));
    }
    assert_page_ends_with("docs/flags.md", &tables);
}
