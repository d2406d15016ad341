//! From an Avro file's blocks to Arrow batches.

use std::io;

use arrow_array::RecordBatch;
use arrow_avro::reader::{Decoder, DecoderMode, ReaderBuilder};
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SchemaStore};
use arrow_schema::{ArrowError, SchemaRef};
use serde_json::{Value, json};

use super::blocks::{Blocks, damaged};
use crate::format::input::table::arrow::guarded;

const BATCH_ROWS: usize = 1024;
/// A batch also ends with the block that takes it past this.
const BATCH_BYTES: usize = 1 << 20;

pub struct Batches<'a> {
    blocks: Blocks<'a>,
    decoder: Decoder,
    /// False if the file holds values of some other type, which then are a batch's one column.
    pub holds_records: bool,
}

impl<'a> Batches<'a> {
    /// Without `logical_types`, a date is a number and a decimal is bytes.
    pub fn new(blocks: Blocks<'a>, logical_types: bool) -> io::Result<Self> {
        let mut schema: Value = guarded("Avro", || serde_json::from_str(&blocks.schema))?;
        simplify(&mut schema, logical_types);
        let holds_records = schema["type"] == "record";
        if !holds_records {
            // A record is stored as its fields and nothing else.
            schema = json!({"type": "record", "name": "streamrun_row", "fields": [{"name": "value", "type": schema}]});
        }
        let decoder = guarded("Avro", || decoder_for(&schema))?;
        Ok(Self { blocks, decoder, holds_records })
    }

    pub fn schema(&self) -> SchemaRef {
        self.decoder.schema()
    }

    pub fn try_for_each(self, mut each: impl FnMut(&RecordBatch) -> io::Result<()>) -> io::Result<()> {
        let Self { mut blocks, mut decoder, .. } = self;
        let mut flush = |decoder: &mut Decoder| match guarded("Avro", || decoder.flush())? {
            Some(batch) => each(&batch),
            None => Ok(()),
        };
        let mut unflushed = 0;
        while let Some(block) = blocks.next()? {
            let (mut rest, mut left) = (block.bytes, block.records);
            while left > 0 {
                let count = left.min(decoder.capacity() as u64);
                let decode =
                    || (0..count).try_for_each(|_| decoder.decode(rest).map(|used| rest = &rest[used..]));
                guarded("Avro", decode).map_err(|cause| damaged(block.offset, cause))?;
                left -= count;
                if decoder.batch_is_full() {
                    flush(&mut decoder)?;
                    unflushed = 0;
                }
            }
            if !rest.is_empty() {
                return Err(damaged(
                    block.offset,
                    format!("it holds more than its {} records", block.records),
                ));
            }
            unflushed += block.bytes.len();
            if unflushed > BATCH_BYTES {
                flush(&mut decoder)?;
                unflushed = 0;
            }
        }
        flush(&mut decoder)
    }
}

fn decoder_for(schema: &Value) -> Result<Decoder, ArrowError> {
    let mut store = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
    store.set(Fingerprint::Id(0), AvroSchema::new(schema.to_string()))?;
    ReaderBuilder::new()
        .with_writer_schema_store(store)
        .with_decoder_mode(DecoderMode::UnframedDatum)
        .with_batch_size(BATCH_ROWS)
        .build_decoder()
}

/// Drops what does not bear on the stored values, since the library is stricter about it than writers are. A UUID
/// that is stored as a string stays one.
fn simplify(schema: &mut Value, logical_types: bool) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| simplify(item, logical_types)),
        Value::Object(members) => {
            let keeps_logical_type =
                logical_types && members.get("type").is_some_and(|name| name != "string");
            members.retain(|name, _| match name.as_str() {
                "type" | "name" | "namespace" | "fields" | "items" | "values" | "symbols" | "size" => true,
                "logicalType" | "precision" | "scale" => keeps_logical_type,
                _ => false,
            });
            members.values_mut().for_each(|member| simplify(member, logical_types));
        }
        _ => {}
    }
}
