//! The study's JSON Schema: derived from the types that parse it, then opened up to sweeps.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Map, Value, json};

use super::file::StudyFile;

const DEFINITIONS: &str = "#/definitions/";

/// In draft 7, which editors support best.
pub(crate) fn schema() -> Value {
    let mut settings = SchemaSettings::draft07();
    // This also drops the transform that would bury each reference in an `allOf`, away from its
    // description.
    settings.transforms = vec![Box::new(RecursiveTransform(for_toml))];
    let mut root = settings
        .into_generator()
        .into_root_schema_for::<StudyFile>()
        .to_value();
    let mut sweeps = Sweeps(root["definitions"].as_object().cloned().unwrap_or_default());
    let design = &mut root["properties"]["designs"]["additionalProperties"];
    *design = sweeps.swept(design);
    let Sweeps(mut definitions) = sweeps;
    definitions["Trace"] = json!({ "anyOf": [{ "type": "string" }, definitions["Trace"]] });
    definitions.insert("Range".to_owned(), range());
    root["required"] = json!(["version"]);
    root["definitions"] = Value::Null;
    let mut used = Map::new();
    collect_used(&root, &definitions, &mut used);
    used.sort_keys();
    root["definitions"] = used.into();
    root
}

/// TOML has no null. Defaults are in the descriptions, since most are filled in after parsing.
fn for_toml(schema: &mut Schema) {
    let Some(keys) = schema.as_object_mut() else {
        return;
    };
    keys.retain(|key, _| key != "default" && key != "format");
    if let Some(Value::Array(types)) = keys.get("type")
        && types.last().is_some_and(|last| last == "null")
    {
        keys["type"] = types[0].clone();
    }
    if let Some([Value::Object(given), absent]) = keys
        .get("anyOf")
        .and_then(Value::as_array)
        .cloned()
        .as_deref()
        && absent["type"] == "null"
    {
        keys.shift_remove("anyOf");
        keys.extend(given.clone());
    }
}

fn reference(name: &str) -> Value {
    json!({ "$ref": format!("{DEFINITIONS}{name}") })
}

fn referred(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.strip_prefix(DEFINITIONS)
}

fn collect_used(value: &Value, all: &Map<String, Value>, used: &mut Map<String, Value>) {
    if let Some(name) = referred(value)
        && used.insert(name.to_owned(), all[name].clone()).is_none()
    {
        collect_used(&all[name], all, used);
    }
    let fields = value.as_object().into_iter().flat_map(Map::values);
    for child in fields.chain(value.as_array().into_iter().flatten()) {
        collect_used(child, all, used);
    }
}

fn range() -> Value {
    let end =
        |description: &str| json!({ "description": description, "type": ["number", "string"] });
    let properties = json!({
        "from": end("The first value of the sweep."),
        "to": end("The last value of the sweep."),
        "step": end("The distance between values. By default 1, for whole numbers."),
    });
    json!({ "type": "object", "properties": properties, "required": ["from", "to"], "additionalProperties": false })
}

/// The definitions, which gain a swept twin for each kind of value in a design.
struct Sweeps(Map<String, Value>);

impl Sweeps {
    /// What may stand where `schema` does, inside a design.
    fn swept(&mut self, schema: &Value) -> Value {
        let name = format!("Swept{}", kind(schema));
        if !self.0.contains_key(&name) {
            let twin = self.twin(schema, &name);
            self.0.insert(name.clone(), twin);
        }
        let mut swept = reference(&name);
        if let Some(text) = schema.get("description") {
            swept["description"] = text.clone();
        }
        swept
    }

    fn twin(&mut self, schema: &Value, name: &str) -> Value {
        let mut plain = referred(schema)
            .map_or(schema, |name| &self.0[name])
            .clone();
        // A design that extends another may leave out any key.
        if let Some(keys) = plain.as_object_mut() {
            keys.retain(|key, _| key != "description" && key != "required");
        }
        for (key, inner) in plain.as_object_mut().into_iter().flatten() {
            match (key.as_str(), inner) {
                ("properties", Value::Object(keys)) => {
                    for value in keys.values_mut() {
                        *value = self.swept(value);
                    }
                }
                ("items" | "additionalProperties", inner) if inner.is_object() => {
                    *inner = self.swept(inner)
                }
                _ => {}
            }
        }
        let is_number = plain["type"] == "integer" || plain["type"] == "number";
        let range = (is_number || matches!(referred(schema), Some("Duration" | "Size")))
            .then(|| reference("Range"));
        let description = "The design stands for each of these values.";
        let list = json!({ "description": description, "type": "array", "items": reference(name), "minItems": 1 });
        let tried = json!({ "type": "object", "properties": { "try": list }, "required": ["try"], "additionalProperties": false });
        let choices: Vec<Value> = [plain, tried].into_iter().chain(range).collect();
        json!({ "anyOf": choices })
    }
}

/// A name that two schemas in a design share only if they take the same values.
fn kind(schema: &Value) -> String {
    match (
        referred(schema),
        schema["type"].as_str().unwrap_or_default(),
    ) {
        (Some(name), _) => name.to_owned(),
        (None, "array") => kind(&schema["items"]) + "List",
        (None, "object") => kind(&schema["additionalProperties"]) + "Table",
        (None, simple) => format!("_{simple}"),
    }
}
