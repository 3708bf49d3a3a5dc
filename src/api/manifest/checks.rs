//! What the API server checks of an object's metadata and spec, for a file that meets none.

use kube::api::ObjectMeta;
use regex::Regex;
use serde_json::{Value, json};

use crate::api::fields::{SpecError, wrong};
use crate::api::policy::ANNOTATIONS;

pub fn metadata(value: &Value) -> Result<ObjectMeta, SpecError> {
    // `ObjectMeta` itself passes over a key that it does not know.
    let schema = schemars::schema_for!(ObjectMeta);
    for (name, field) in value.as_object().into_iter().flatten() {
        let path = format!("metadata.{name}");
        if schema.as_value()["properties"].get(name).is_none() {
            let usual = "the usual ones are name, namespace, labels and annotations";
            return Err(wrong(&path, format!("unknown field; {usual}, and an annotation is indented under the last")));
        }
        for (key, text) in field.as_object().into_iter().flatten() {
            entry(name, key, text).map_err(|problem| wrong(&format!("{path}.{key}"), problem))?;
        }
        serde_json::from_value::<ObjectMeta>(json!({name: field})).map_err(|error| wrong(&path, error.to_string()))?;
    }
    let metadata: Option<_> =
        serde_json::from_value(value.clone()).map_err(|_| wrong("metadata", "this must be of type object"))?;
    Ok(metadata.unwrap_or_default())
}

/// A label or an annotation. A misspelt pause is best refused before the job is rescaled in spite of it.
fn entry(section: &str, key: &str, value: &Value) -> Result<(), String> {
    let lower = key.to_lowercase();
    let is_meant_for_weir = lower.starts_with("weir.dev")
        || lower.starts_with("paus")
        || lower.starts_with("weir") && lower.contains("paus");
    if is_meant_for_weir && !(section == "annotations" && ANNOTATIONS.contains(&key)) {
        Err(format!("this would have no effect; Weir reads {}, under metadata.annotations", ANNOTATIONS.join(", ")))
    } else if value.is_string() {
        Ok(())
    } else {
        Err("this must be text; put the values of annotations and labels in quotes".into())
    }
}

/// Checks the shape of `value` against the CRD's own schema, and drops empty fields as the API server does.
pub fn conform(value: &mut Value, schema: &Value, path: &str) -> Result<(), SpecError> {
    let size = value.as_array().map(Vec::len).or(value.as_str().map(|text| text.chars().count()));
    if let (Some(size), Some(limit)) = (size, schema["maxItems"].as_u64().or(schema["maxLength"].as_u64()))
        && size as u64 > limit
    {
        return Err(wrong(path, format!("its length is {size}, and the limit is {limit}")));
    }
    if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.contains(value)) {
        let choices: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
        return Err(wrong(path, format!("{value} is not one of {}", choices.join(", "))));
    }
    match (schema["type"].as_str().unwrap_or_default(), value) {
        ("object", Value::Object(fields)) => {
            fields.retain(|_, field| !field.is_null());
            let known = &schema["properties"];
            for (name, field) in fields.iter_mut() {
                let path = format!("{path}.{name}");
                let Some(schema) = known.get(name) else {
                    let names: Vec<_> = known.as_object().into_iter().flatten().map(|(name, _)| &**name).collect();
                    return Err(wrong(&path, format!("unknown field; the valid ones are {}", names.join(", "))));
                };
                conform(field, schema, &path)?;
            }
            let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            match required.find(|name| !fields.contains_key(*name)) {
                Some(name) => Err(wrong(&format!("{path}.{name}"), "this field is required")),
                None => Ok(()),
            }
        }
        ("array", Value::Array(items)) => items
            .iter_mut()
            .enumerate()
            .try_for_each(|(at, item)| conform(item, &schema["items"], &format!("{path}[{at}]"))),
        ("string", Value::String(text)) => spelling(text, schema).map_err(|problem| wrong(path, problem)),
        ("boolean", Value::Bool(_)) => Ok(()),
        ("integer", Value::Number(number)) if number.as_i64().is_some_and(|number| i32::try_from(number).is_ok()) => {
            Ok(())
        }
        ("integer", Value::Number(number)) if !number.is_f64() => Err(wrong(path, format!("{number} is out of range"))),
        ("string", Value::Number(number)) => {
            Err(wrong(path, format!("{number} is a bare number; give a duration its unit, and put a name in quotes")))
        }
        (expected, _) => Err(wrong(path, format!("this must be of type {expected}"))),
    }
}

/// The schema's pattern, and those of its rules that are no more than one. No message repeats the text.
fn spelling(text: &str, schema: &Value) -> Result<(), String> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err("this is not in UTF-8; save the file as UTF-8".into());
    } else if text.is_empty() && schema["minLength"].as_u64() > Some(0) {
        return Err("this must not be empty".into());
    }
    let rules = schema["x-kubernetes-validations"].as_array().into_iter().flatten().filter_map(|rule| {
        let pattern = rule["rule"].as_str()?.strip_prefix("self.matches('")?.strip_suffix("')")?;
        Some((pattern, rule["message"].as_str()?.to_owned()))
    });
    let mut patterns =
        rules.chain(schema["pattern"].as_str().map(|pattern| (pattern, format!("must match {pattern}"))));
    let broken = patterns.find(|(pattern, _)| Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match(text)));
    broken.map_or(Ok(()), |(_, message)| Err(format!("this {message}")))
}
