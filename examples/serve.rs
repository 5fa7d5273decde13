//! Serves a saved model: it reads a JSON object of named cells from each line, and answers with a line.
//!
//! ```sh
//! karush train --ignore pump --missing mean --scale data/pumps.csv pumps.json
//! echo '{"site": "quarry", "age": 16, "hours": 8400, "vibration": null}' |
//!     cargo run --release --example serve pumps.json
//! ```

use std::error::Error;

use serde_json::{Map, Value, json};
use svm::io::{Cell, ModelFile};

fn main() -> Result<(), Box<dyn Error>> {
    let file = ModelFile::load(std::env::args_os().nth(1).ok_or("usage: serve MODEL")?)?;
    for line in std::io::stdin().lines() {
        let answer = answer(&file, &line?);
        println!("{}", answer.unwrap_or_else(|error| json!({ "error": error.to_string() })));
    }
    Ok(())
}

fn answer(file: &ModelFile, request: &str) -> Result<Value, Box<dyn Error>> {
    let fields: Map<String, Value> = serde_json::from_str(request)?;
    let record = fields.iter().map(|(name, value)| Ok((name, cell(value)?)));
    let prediction = file.predict_record(record.collect::<Result<Vec<_>, &str>>()?)?;
    Ok(json!({ "label": prediction.label, "warnings": prediction.warnings }))
}

fn cell(value: &Value) -> Result<Cell<'_>, &'static str> {
    match value {
        Value::Null => Ok(Cell::Missing),
        Value::Bool(truth) => Ok(Cell::Bool(*truth)),
        Value::Number(number) => Ok(number.as_f64().into()),
        Value::String(text) => Ok(Cell::Text(text)),
        Value::Array(_) | Value::Object(_) => Err("a cell cannot be a list or an object"),
    }
}
