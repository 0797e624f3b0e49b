//! The messages between the compiler and an allocator in another process. Each is one line of JSON.

use serde::{Deserialize, Serialize};

use crate::regalloc::child::excerpt;

/// The version of the protocol.
pub const VERSION: u32 = 1;

/// A graph to colour. Registers and values are named by their indices in its lists.
#[derive(Debug, Serialize)]
pub struct Request<'a> {
    pub version: u32,
    pub function: &'a str,
    /// How many answers have asked for spills in this function.
    pub round: usize,
    pub registers: Vec<Register<'a>>,
    pub values: Vec<Value>,
    pub interferences: Vec<[usize; 2]>,
    pub affinities: Vec<Affinity>,
}

#[derive(Debug, Serialize)]
pub struct Register<'a> {
    pub name: &'a str,
    pub units: Vec<u8>,
}

#[derive(Debug, Serialize)]
pub struct Value {
    /// What dumps call it.
    pub name: String,
    pub allowed: Vec<u8>,
    /// None if it cannot be spilled.
    pub spill_cost: Option<f64>,
}

/// A copy that is saved if a value has the register of another value, or that very register.
#[derive(Debug, Serialize)]
pub struct Affinity {
    pub value: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub register: Option<u8>,
    pub weight: f64,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    /// Values to keep in memory.
    Spill(Vec<usize>),
    /// A register for each value.
    Assign(Vec<usize>),
    /// Why the allocator gives up.
    Error(String),
}

impl Answer {
    pub fn read(line: &str) -> Result<Answer, String> {
        let nonsense = |error: serde_json::Error| format!("answered {}, which is no answer: {error}", excerpt(line));
        let mut fields: serde_json::Map<String, serde_json::Value> = serde_json::from_str(line).map_err(nonsense)?;
        match fields.remove("version") {
            Some(version) if version == VERSION => serde_json::from_value(fields.into()).map_err(nonsense),
            Some(version) => Err(format!("speaks version {version} of the protocol, but this compiler {VERSION}")),
            None => Err(format!("answered {}, which has no `version`", excerpt(line))),
        }
    }
}
