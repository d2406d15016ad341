//! Hadoop's XML configuration files.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytes;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use crate::messages::error::nearest;

/// One `<property>`.
#[derive(Debug, PartialEq, Eq)]
pub struct ConfEntry {
    pub name: String,
    pub value: String,
    /// No later file may change it.
    pub is_final: bool,
}

/// Far above any real configuration.
const MAX_BYTES: u64 = 64 << 20;

/// The properties of a `<configuration>`, in order. The error names the line.
pub fn parse_conf(file: impl Read) -> Result<Vec<ConfEntry>, String> {
    let mut text = String::new();
    DecodeReaderBytes::new(file)
        .take(MAX_BYTES + 1)
        .read_to_string(&mut text)
        .map_err(|error| error.to_string())?;
    if text.len() as u64 > MAX_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20));
    }
    let mut reader = quick_xml::Reader::from_str(&text);
    reader.config_mut().expand_empty_elements = true;
    properties(&mut reader).map_err(|cause| {
        let place = (reader.buffer_position() as usize).min(text.len());
        format!("line {}: {cause}", 1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..place]).count())
    })
}

type Reader<'a> = quick_xml::Reader<&'a [u8]>;
type Failure = Box<dyn std::error::Error>;

fn properties(reader: &mut Reader<'_>) -> Result<Vec<ConfEntry>, Failure> {
    let mut found = Vec::new();
    let (mut open, mut any) = (0usize, false);
    loop {
        match reader.read_event()? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                "configuration" => (open, any) = (open + 1, true),
                "property" if open > 0 => found.extend(property(reader, &tag)?),
                "include" => return Err("XInclude is not supported; give each file its own -conf".into()),
                _ => return Err("expected <property> elements inside <configuration>".into()),
            },
            Event::End(_) => open = open.saturating_sub(1),
            Event::Eof if open > 0 => return Err("<configuration> is never closed".into()),
            Event::Eof if !any => return Err("expected XML with a <configuration> element".into()),
            Event::Eof => return Ok(found),
            _ => {}
        }
    }
}

fn property(reader: &mut Reader<'_>, tag: &BytesStart<'_>) -> Result<Option<ConfEntry>, Failure> {
    let attribute = |name: &str| -> Result<Option<String>, Failure> {
        let Some(found) = tag.try_get_attribute(name)? else { return Ok(None) };
        Ok(Some(unescape(&found.value)?.into()))
    };
    let (mut name, mut value) = (attribute("name")?, attribute("value")?);
    let mut finality = attribute("final")?;
    loop {
        match reader.read_event()? {
            Event::Start(part) => match part.local_name().as_ref() {
                "name" => name = Some(content(reader)?),
                "value" => value = Some(content(reader)?),
                "final" => finality = Some(content(reader)?),
                other if nearest(other, ["name", "value"]).is_some() => {
                    return Err("expected <name> and <value> inside <property>".into());
                }
                // Even Hadoop's own files have parts that it does not know.
                _ => _ = reader.read_to_end(part.name())?,
            },
            Event::End(_) => break,
            Event::Eof => return Err("<property> is never closed".into()),
            _ => {}
        }
    }
    let name = name.filter(|name| !name.trim().is_empty()).ok_or("this <property> has no <name>")?;
    let is_final = finality.is_some_and(|text| text.trim() == "true");
    Ok(value.filter(|value| !value.is_empty()).map(|value| ConfEntry {
        name: name.trim().into(),
        value,
        is_final,
    }))
}

fn content(reader: &mut Reader<'_>) -> Result<String, Failure> {
    let mut text = String::new();
    loop {
        match reader.read_event()? {
            Event::Text(piece) => text += &piece.xml10_content(),
            Event::CData(piece) => text += &piece.xml10_content(),
            Event::GeneralRef(entity) => text += &unescape(&format!("&{};", &*entity))?,
            Event::End(_) => return Ok(text),
            Event::Start(_) | Event::Eof => return Err("expected text and a closing tag".into()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_attributes_and_entities_are_read() {
        let xml = "\u{feff}<?xml version='1.0'?>\r\n<configuration><!-- x --><property><name> a </name>\
                   <value>&#9;&lt;<![CDATA[&]]></value><description>d <b>e</b></description><note/></property>\
                   <property name='b' value='2'/></configuration>";
        let found = parse_conf(xml.as_bytes()).unwrap();
        let pairs = found.iter().map(|entry| (entry.name.as_str(), entry.value.as_str()));
        assert_eq!(Vec::from_iter(pairs), [("a", "\t<&"), ("b", "2")]);
    }

    #[test]
    fn faults_name_their_line() {
        let error = parse_conf(&b"<configuration>\n<property>\n<Name>a</Name></property>"[..]).unwrap_err();
        assert!(error.starts_with("line 3: expected <name>"), "{error}");
        assert!(parse_conf(&b"a=1"[..]).unwrap_err().contains("<configuration>"));
    }
}
