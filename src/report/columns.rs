//! What the tables of the past and of predictions have in common.

use comfy_table::{CellAlignment, Table, presets};

use crate::engine::Seconds;
use crate::past::timestamp;

pub fn time(moment: Seconds) -> String {
    format!("{:.0}", timestamp(moment))
}

pub fn or_dash<T>(value: Option<T>, write: impl Fn(T) -> String) -> String {
    value.map_or_else(|| "-".into(), write)
}

/// Money, in whatever currency the price was given.
pub fn money(amount: f64) -> String {
    if amount > 0.0 && amount < 0.1 { format!("{amount:.4}") } else { format!("{amount:.2}") }
}

/// All columns but the first hold numbers.
pub fn columns<const WIDTH: usize>(header: [&str; WIDTH], rows: impl IntoIterator<Item = [String; WIDTH]>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

/// Those that are not empty, with a blank line between two.
pub fn paragraphs(all: impl IntoIterator<Item = String>) -> String {
    all.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

pub fn sentences(notes: &[String]) -> String {
    notes.iter().map(|note| format!("{note}.")).collect::<Vec<_>>().join("\n")
}
