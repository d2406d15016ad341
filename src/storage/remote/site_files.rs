//! Hadoop's site files, with the files that they include.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{env, fs};

use roxmltree::{Document, Node, ParsingOptions};

use super::errors::invalid;
use crate::messages::error::at;

const NAMES: [&str; 4] = ["core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml"];
/// More files than this mean that some include each other.
const MOST_FILES: usize = 100;

/// The properties in `HADOOP_CONF_DIR`, or else in `$HADOOP_HOME/etc/hadoop`.
pub fn load() -> io::Result<HashMap<String, String>> {
    let in_home = || Some(Path::new(&env::var_os("HADOOP_HOME")?).join("etc/hadoop"));
    let folder = env::var_os("HADOOP_CONF_DIR").map(PathBuf::from).or_else(in_home);
    folder.map_or_else(|| Ok(HashMap::new()), |folder| load_from(&folder))
}

fn load_from(folder: &Path) -> io::Result<HashMap<String, String>> {
    let mut site = Site::default();
    for file in NAMES.map(|name| folder.join(name)).iter().filter(|file| file.exists()) {
        site.add_file(file)?;
    }
    Ok(site.values)
}

#[derive(Default)]
struct Site {
    values: HashMap<String, String>,
    /// The names that no later file may change.
    finals: HashSet<String>,
    files: usize,
}

impl Site {
    fn add_file(&mut self, file: &Path) -> io::Result<()> {
        self.files += 1;
        if self.files > MOST_FILES {
            return Err(invalid(format!("{}: the site files include each other", file.display())));
        }
        let text = read(file)?;
        // The parser borrows an entity's text for as long as it likes, and few sites have any.
        let entity = |_: Option<&str>, name: &str| match read(&beside(file, name)) {
            Ok(text) => Ok(Some(&*text.leak())),
            Err(error) => Err(error.to_string()),
        };
        let options =
            ParsingOptions { allow_dtd: true, entity_resolver: Some(&entity), ..Default::default() };
        let document = Document::parse_with_options(&text, options)
            .map_err(|error| invalid(format!("{}: {error}", file.display())))?;
        self.add_children(document.root(), file)
    }

    fn add_children(&mut self, parent: Node<'_, '_>, file: &Path) -> io::Result<()> {
        for node in parent.children() {
            match node.tag_name().name() {
                "configuration" => self.add_children(node, file)?,
                "property" => self.add_property(node),
                "include" => {
                    let included = beside(file, node.attribute("href").unwrap_or_default());
                    match child(node, "fallback") {
                        Some(fallback) if !included.exists() => self.add_children(fallback, file)?,
                        _ => self.add_file(&included)?,
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_property(&mut self, property: Node<'_, '_>) {
        let field = |name| match child(property, name) {
            Some(element) => {
                Some(element.children().filter(Node::is_text).filter_map(|node| node.text()).collect())
            }
            None => property.attribute(name).map(String::from),
        };
        let (Some(name), Some(value)) = (field("name"), field("value")) else { return };
        let name = name.trim();
        if !value.is_empty() && !self.finals.contains(name) {
            self.values.insert(name.into(), value);
        }
        if field("final").is_some_and(|text| text.trim() == "true") {
            self.finals.insert(name.into());
        }
    }
}

fn child<'a, 'input>(parent: Node<'a, 'input>, name: &str) -> Option<Node<'a, 'input>> {
    parent.children().find(|node| node.tag_name().name() == name)
}

/// The file that `reference`, a path or a `file:` URL, names within `file`.
fn beside(file: &Path, reference: &str) -> PathBuf {
    file.with_file_name(reference.strip_prefix("file:").unwrap_or(reference))
}

fn read(file: &Path) -> io::Result<String> {
    // A missing file must not pass for a missing input.
    let named = |error| at(file.display(), io::Error::new(ErrorKind::InvalidInput, error));
    fs::read_to_string(file).map_err(named)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_files(files: &[(&str, &str)]) -> io::Result<HashMap<String, String>> {
        let folder = tempfile::tempdir().unwrap();
        for (name, body) in files {
            let text =
                format!("<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>{body}</configuration>");
            fs::write(folder.path().join(name), text).unwrap();
        }
        load_from(folder.path())
    }

    #[test]
    fn an_included_file_counts_where_it_is_named() {
        let core = "<property name='a' value='core'/><xi:include href='more.xml'/><property name='b' value='core'/>\
            <xi:include href='gone.xml'><xi:fallback><property name='c' value='spare'/></xi:fallback></xi:include>";
        let more = "<property><name> a </name><value>more</value><final>true</final></property>\
            <property name='b' value='more'/>";
        let files = [
            ("core-site.xml", core),
            ("more.xml", more),
            ("hdfs-site.xml", "<property name='a' value='late'/>"),
        ];
        let values = load_files(&files).unwrap();
        assert_eq!(["a", "b", "c"].map(|name| &values[name]), ["more", "core", "spare"]);
    }

    #[test]
    fn an_include_that_cannot_be_followed_is_an_error() {
        for (name, expected) in
            [("gone.xml", "gone.xml: No such file"), ("core-site.xml", "include each other")]
        {
            let error =
                load_files(&[("core-site.xml", &format!("<xi:include href='{name}'/>"))]).unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }

    #[test]
    fn an_entity_may_stand_for_a_file() {
        let folder = tempfile::tempdir().unwrap();
        let core =
            "<!DOCTYPE configuration [<!ENTITY more SYSTEM 'more'>]><configuration>&more;</configuration>";
        fs::write(folder.path().join("core-site.xml"), core).unwrap();
        fs::write(folder.path().join("more"), "<property name='a' value='1'/>").unwrap();
        assert_eq!(load_from(folder.path()).unwrap()["a"], "1");
    }
}
