//! Reads a FlinkAutoscaler from a file, as strictly as the API server would. A refusal names the line.

mod checks;
mod lines;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::LazyLock;

use jiff::Timestamp;
use kube::Resource;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::FlinkAutoscaler;
use super::fields::{SpecError, wrong};
use crate::words;

const SIZE_LIMIT: u64 = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ManifestError {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is larger than the limit of {} MiB", SIZE_LIMIT >> 20)]
    TooLarge,
    #[error("this is neither YAML nor JSON: {0}")]
    Syntax(String),
    #[error("no document has `kind: FlinkAutoscaler`")]
    Absent,
    #[error("there are several FlinkAutoscalers ({0}); keep one")]
    Several(String),
    #[error(
        "line {0}: the document that begins here lacks `apiVersion` or `kind`; if it belongs to the one above, remove \
         the `---` between them"
    )]
    Stray(usize),
    #[error("line {line}: {field}: {problem}")]
    Field { line: usize, field: String, problem: String },
}

/// An object of any kind, and where in the file it is.
struct Object<'a> {
    value: &'a Value,
    document_line: usize,
    /// Empty, or as `items[2].` in a list.
    prefix: String,
}

/// A FlinkAutoscaler of a file, sound or not.
pub(crate) struct Entry {
    pub name: Option<String>,
    pub resource: Result<FlinkAutoscaler, ManifestError>,
}

pub(crate) fn load(path: &Path) -> Result<FlinkAutoscaler, ManifestError> {
    parse(&text_of(File::open(path)?)?)
}

/// The one FlinkAutoscaler of a file as its owner wrote it, with no default filled in.
pub(crate) fn load_as_written(path: &Path) -> Result<Value, ManifestError> {
    let text = text_of(File::open(path)?)?;
    let mut object = autoscalers(&text, &documents(&text)?)?.first().ok_or(ManifestError::Absent)?.value.clone();
    object.as_object_mut().map(|fields| fields.remove("status"));
    Ok(object)
}

pub(crate) fn text_of(file: impl Read) -> Result<String, ManifestError> {
    let mut bytes = Vec::new();
    if file.take(SIZE_LIMIT).read_to_end(&mut bytes)? as u64 == SIZE_LIMIT {
        return Err(ManifestError::TooLarge);
    }
    // A byte order mark decides, so the UTF-16 that PowerShell writes is read too.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The one FlinkAutoscaler among the documents of `text`, without its status. A flag may yet give its address.
pub(crate) fn parse(text: &str) -> Result<FlinkAutoscaler, ManifestError> {
    let documents = documents(text)?;
    match &autoscalers(text, &documents)?[..] {
        [] => Err(ManifestError::Absent),
        [object] => object.read(text, Some("http://localhost")),
        found => {
            let describe =
                |object: &Object| format!("{} at line {}", object.value["metadata"]["name"], object.line_of(text, ""));
            // Each line costs a reading of the file, so only the first few are looked up.
            Err(ManifestError::Several(found.iter().take(4).map(describe).collect::<Vec<_>>().join(", ")))
        }
    }
}

/// Every FlinkAutoscaler among the documents of `text`, each as the API server would take it.
pub(crate) fn parse_all(text: &str) -> Result<Vec<Entry>, ManifestError> {
    let entry = |object: &Object| Entry {
        name: object.value["metadata"]["name"].as_str().map(words::label),
        resource: object.read(text, None),
    };
    Ok(autoscalers(text, &documents(text)?)?.iter().map(entry).collect())
}

fn documents(text: &str) -> Result<Vec<Spanned<Value>>, ManifestError> {
    // To Kubernetes `010` is 8. A snippet could quote a Secret of the same file.
    let options = serde_saphyr::options! { legacy_octal_numbers: true, with_snippet: false };
    serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| ManifestError::Syntax(words::printable(&error.to_string(), 300)))
}

fn autoscalers<'a>(text: &str, documents: &'a [Spanned<Value>]) -> Result<Vec<Object<'a>>, ManifestError> {
    let mut found = Vec::new();
    for object in documents.iter().flat_map(objects) {
        let (version, kind) = (object.value["apiVersion"].as_str(), object.value["kind"].as_str());
        if kind == Some(&FlinkAutoscaler::kind(&())) || version == Some(&FlinkAutoscaler::api_version(&())) {
            found.push(object);
        } else if version.is_none() || kind.is_none() {
            return Err(ManifestError::Stray(object.line_of(text, "")));
        }
    }
    Ok(found)
}

impl Object<'_> {
    fn line_of(&self, text: &str, field: &str) -> usize {
        lines::find(text, self.document_line, format!("{}{field}", self.prefix).trim_end_matches('.'))
    }

    fn read(&self, text: &str, default_url: Option<&str>) -> Result<FlinkAutoscaler, ManifestError> {
        read(self.value, default_url).map_err(|SpecError { field, problem }| ManifestError::Field {
            line: self.line_of(text, &field),
            field: words::printable(&field, 200),
            problem,
        })
    }
}

/// The document itself, or the items of a list.
fn objects(document: &Spanned<Value>) -> Vec<Object<'_>> {
    let document_line = usize::try_from(document.referenced.line()).unwrap_or(0);
    let is_list = document.value["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
    match document.value["items"].as_array().filter(|_| is_list) {
        Some(items) => (items.iter().enumerate())
            .map(|(at, value)| Object { value, document_line, prefix: format!("items[{at}].") })
            .collect(),
        None => vec![Object { value: &document.value, document_line, prefix: String::new() }],
    }
}

/// Checks the shape of a spec, which messages call `path`, and drops its empty fields.
pub(super) fn conform(spec: &mut Value, path: &str) -> Result<(), SpecError> {
    static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
        super::definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].take()
    });
    checks::conform(spec, &SCHEMA, path)
}

fn read(object: &Value, default_url: Option<&str>) -> Result<FlinkAutoscaler, SpecError> {
    for (field, own) in [("apiVersion", FlinkAutoscaler::api_version(&())), ("kind", FlinkAutoscaler::kind(&()))] {
        if object[field] != *own {
            return Err(wrong(field, format!("this Weir reads {own}, not {}", object[field])));
        }
    }
    let mut keys = object.as_object().into_iter().flat_map(|fields| fields.keys());
    if let Some(key) = keys.find(|key| !["apiVersion", "kind", "metadata", "spec", "status"].contains(&key.as_str())) {
        return Err(wrong(key, "unknown field; is it meant to be indented under spec or metadata?"));
    }
    let metadata = checks::metadata(&object["metadata"])?;
    let mut spec = object["spec"].clone();
    conform(&mut spec, "spec")?;
    let spec = serde_json::from_value(spec).map_err(|error| wrong("spec", error.to_string()))?;
    let resource = FlinkAutoscaler { metadata, spec, status: None };

    // The policy's own checks are made here, where lines are known.
    let mut addressed = resource.clone();
    addressed.spec.target.url = addressed.spec.target.url.or(default_url.map(str::to_owned));
    addressed.policy(Timestamp::now())?;
    Ok(resource)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Mode;

    const CLEAN: &str = "\
apiVersion: weir.dev/v1alpha1
kind: FlinkAutoscaler
metadata:
  name: orders
spec:
  target:
    url: http://flink:8081
  mode: Auto
  vertices:
    - name: \"enrich*\"
      max: 8
";

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = parse(CLEAN).unwrap();
        assert_eq!((clean.spec.mode, clean.spec.vertices[0].max), (Mode::Auto, Some(8)));
        let mut served = json!(clean);
        served["status"] = json!({"state": "KeepingUp", "fromANewerWeir": 1});
        let forms = [
            format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
            format!("# ours\n---\n{}  freezes:\n---\n", CLEAN.replace("Auto\n", "Auto # since May\n")),
            format!("apiVersion: v1\nkind: Service\nspec: {{ports: []}}\n---\n{CLEAN}---\n# the end\n"),
            CLEAN.replace("max: 8", "max: 010"),
            format!("\u{feff}{served:#}"),
            serde_saphyr::to_string(&json!({"apiVersion": "v1", "kind": "List", "items": [served]})).unwrap(),
        ];
        for form in forms {
            assert_eq!(parse(&text_of(form.as_bytes()).unwrap()).unwrap(), clean, "{form}");
        }
    }

    #[test]
    fn a_file_is_decoded_as_kubectl_decodes_it() {
        let saved = |bytes: Vec<u8>| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, bytes).unwrap();
            load(file.path()).map_err(|error| error.to_string())
        };
        let text = format!("\u{feff}{}", CLEAN.replace("enrich", "größe").replace('\n', "\r\n"));
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(saved(text.encode_utf16().flat_map(order).collect()), Ok(parse(&text[3..]).unwrap()));
        }
        let latin = |text: String| saved(encoding_rs::WINDOWS_1252.encode(&text).0.into_owned());
        assert_eq!(latin(format!("# größe\n{CLEAN}")), Ok(parse(CLEAN).unwrap()));
        let refusal = latin(CLEAN.replace("enrich", "größe")).unwrap_err();
        assert!(refusal.starts_with("line 10: ") && refusal.contains("save the file as UTF-8"), "{refusal}");
    }

    #[test]
    fn what_would_be_dropped_or_misread_is_refused_with_its_line() {
        let metadata = |lines: &str| CLEAN.replace("  name: orders\n", &format!("  name: orders\n{lines}\n"));
        let listed = format!("apiVersion: v1\nkind: List\nitems:\n- {}", CLEAN.replace('\n', "\n  "));
        let cases = [
            (metadata("  annotations:\n  weir.dev/paused: 'true'"), "line 6: metadata.weir.dev/paused: unknown field"),
            (metadata("  annotation:\n    weir.dev/paused: 'true'"), "line 5: metadata.annotation: unknown field"),
            (metadata("  annotations: weir.dev/paused=true"), "line 5: metadata.annotations: invalid type"),
            (metadata("  annotations:\n    weir.dev/pause: 'true'"), "line 6: metadata.annotations.weir.dev/pause: "),
            (metadata("  annotations:\n    weir.io/paused: 'true'"), "line 6: metadata.annotations.weir.io/paused: "),
            (metadata("  annotations:\n    weir.dev/paused:"), "line 6: metadata.annotations.weir.dev/paused: "),
            (metadata("  labels:\n    weir.dev/paused: 'true'"), "line 6: metadata.labels.weir.dev/paused: "),
            (metadata("  namepsace: shop"), "line 5: metadata.namepsace: unknown field"),
            (CLEAN.replace("  vertices:", "---\n  vertices:"), "line 10: the document that begins here"),
            (format!("{CLEAN}---\njust text\n"), "line 13: the document that begins here"),
            (CLEAN.replace("kind: FlinkAutoscaler", "kind: FlinkAutoScaler"), "line 2: kind: this Weir reads"),
            (format!("{CLEAN}  scaleDown:\n    after: 90,000s\n"), "line 13: spec.scaleDown.after: this must be a"),
            (format!("{CLEAN}  catchUpWithin: 1w\n"), "line 12: spec.catchUpWithin: this must be a duration"),
            (format!("{CLEAN}  maxSlots: 99999999999\n"), "line 12: spec.maxSlots: 99999999999 is out of range"),
            (format!("{CLEAN}    - name: b\n      min: 0\n"), "line 13: spec.vertices[1].min: 0 is not between"),
            (
                format!("{CLEAN}  freezes:\n  - duration: 1h\n"),
                "line 13: spec.freezes[0]: set either schedule or start",
            ),
            (CLEAN.replace("url: http://flink:8081", "tlsSecret: My_CA"), "line 7: spec.target.tlsSecret: this must"),
            (
                format!("apiVersion: v1\nkind: Pod\nspec: {{mode: 1}}\n---\n{}", CLEAN.replace("Auto\n", "1\n")),
                "line 12: ",
            ),
            (listed.replace("max: 8", "maxx: 8"), "line 14: spec.vertices[0].maxx: unknown field"),
        ];
        for (text, expected) in cases {
            let error = parse(&text).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}\n{text}");
        }
        let others =
            metadata("  annotations: {weir.dev/paused: 'true', autoscaling.keda.sh/paused: 'true'}\n  labels:");
        assert!(parse(&others).unwrap().policy(Timestamp::UNIX_EPOCH).unwrap().paused);
    }

    #[test]
    fn a_syntax_error_quotes_no_secret_of_the_same_file() {
        let error = parse(&format!("stringData:\n  token: s3cret\n   user: me\n---\n{CLEAN}")).unwrap_err().to_string();
        assert!(error.contains("line 3") && !error.contains("s3cret"), "{error}");
    }

    #[test]
    fn a_mistake_is_named_with_its_remedy() {
        let cases = [
            (CLEAN.replace("max:", "maxx:"), "spec.vertices[0].maxx: unknown field; the valid ones are id, max, min"),
            (CLEAN.replace("mode: Auto", "mode: auto"), "spec.mode: \"auto\" is not one of Recommend, Auto"),
            (format!("{CLEAN}maxSlots: 4\n"), "maxSlots: unknown field; is it meant to be indented"),
            (format!("{CLEAN}  catchUpWithin: 60\n"), "spec.catchUpWithin: 60 is a bare number"),
            (
                format!("{CLEAN}  freezes: [{{schedule: '@daily'}}]\n"),
                "spec.freezes[0].duration: this field is required",
            ),
            (CLEAN.replace("max: 8", "max: many"), "spec.vertices[0].max: this must be of type integer"),
            (CLEAN.replace("enrich", &"e".repeat(2000)), "spec.vertices[0].name: its length is 2001"),
            (CLEAN.replace("name: orders", "annotations: {weir.dev/paused: true}"), "in quotes"),
            (CLEAN.replace("v1alpha1", "v2"), "this Weir reads weir.dev/v1alpha1"),
            (
                format!("{CLEAN}---\n{}", CLEAN.replace("orders", "carts")),
                "(\"orders\" at line 1, \"carts\" at line 13); keep one",
            ),
            (format!("{CLEAN}  mode: Recommend\n"), "neither YAML nor JSON"),
            (String::new(), "no document has"),
        ];
        for (text, expected) in cases {
            let error = parse(&text).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
