//! Tables of text as an Excel file. Every cell is an inline string, so none can be a formula.

use std::fmt::Write as _;
use std::io::{Cursor, Write};

use anyhow::Result;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// Excel refuses a cell of more than 32,767 UTF-16 units.
const MAX_CELL_CHARACTERS: usize = 16_000;
const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const CONTENT_TYPE: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml";

pub struct Sheet {
    pub name: String,
    /// Each with its title and width; at most 26.
    pub columns: Vec<(String, u32)>,
    pub rows: Vec<Vec<Cell>>,
}

pub struct Cell(pub String, pub Style);

/// In the order of `templates/styles.xml`, after the style of empty cells.
#[derive(Clone, Copy)]
pub enum Style {
    Plain = 1,
    Title,
    Good,
    Bad,
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self(text, Style::Plain)
    }
}

pub fn write(sheets: &[Sheet]) -> Result<Vec<u8>> {
    let each = |line: &dyn Fn(usize, &Sheet) -> String| {
        sheets.iter().zip(1..).map(|(sheet, n)| line(n, sheet)).collect::<String>()
    };
    let relation = |id: &str, kind: &str, target: &str| {
        format!(
            r#"<Relationship Id="{id}" Type="{SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="{target}"/>"#
        )
    };
    let relations =
        |list: String| format!(r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{list}</Relationships>"#);
    let part = |name: &str, kind: &str| {
        format!(r#"<Override PartName="/xl/{name}.xml" ContentType="{CONTENT_TYPE}.{kind}+xml"/>"#)
    };
    let types = format!(
        r#"<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{}{}{}</Types>"#,
        part("workbook", "sheet.main"),
        part("styles", "styles"),
        each(&|n, _| part(&format!("worksheets/sheet{n}"), "worksheet"))
    );
    let workbook = format!(
        r#"<workbook xmlns="{SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{SCHEMAS}/officeDocument/2006/relationships"><bookViews><workbookView/></bookViews><sheets>{}</sheets></workbook>"#,
        each(&|n, sheet| format!(r#"<sheet name="{}" sheetId="{n}" r:id="s{n}"/>"#, escaped(&sheet.name)))
    );
    let to_sheets = each(&|n, _| relation(&format!("s{n}"), "worksheet", &format!("worksheets/sheet{n}.xml")));
    let parts = [
        ("[Content_Types].xml", types),
        ("_rels/.rels", relations(relation("book", "officeDocument", "xl/workbook.xml"))),
        ("xl/workbook.xml", workbook),
        ("xl/_rels/workbook.xml.rels", relations(to_sheets + &relation("styles", "styles", "styles.xml"))),
        ("xl/styles.xml", include_str!("templates/styles.xml").into()),
    ];
    let worksheets = sheets.iter().zip(1..).map(|(sheet, n)| (format!("xl/worksheets/sheet{n}.xml"), worksheet(sheet)));
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in parts.into_iter().map(|(name, xml)| (name.to_owned(), xml)).chain(worksheets) {
        archive.start_file(name, SimpleFileOptions::default().compression_level(Some(2)))?;
        write!(archive, r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?>{xml}"#)?;
    }
    Ok(archive.finish()?.into_inner())
}

/// The titles stay in view, and the table prints one page wide.
fn worksheet(sheet: &Sheet) -> String {
    let mut xml = format!(
        r#"<worksheet xmlns="{SCHEMAS}/spreadsheetml/2006/main"><sheetPr><pageSetUpPr fitToPage="1"/></sheetPr><sheetViews><sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews><cols>"#
    );
    for ((_, width), n) in sheet.columns.iter().zip(1..) {
        let _ = write!(xml, r#"<col min="{n}" max="{n}" width="{width}" customWidth="1"/>"#);
    }
    xml += "</cols><sheetData>";
    let titles = sheet.columns.iter().map(|(title, _)| Cell(title.clone(), Style::Title)).collect();
    for (cells, row) in [&titles].into_iter().chain(&sheet.rows).zip(1..) {
        let _ = write!(xml, r#"<row r="{row}">"#);
        for (Cell(text, style), column) in cells.iter().zip('A'..='Z') {
            let (style, text) = (*style as u8, escaped(text));
            let _ = write!(
                xml,
                r#"<c r="{column}{row}" s="{style}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>"#
            );
        }
        xml += "</row>";
    }
    xml + r#"</sheetData><pageSetup paperSize="9" orientation="landscape" fitToHeight="0"/></worksheet>"#
}

/// Excel writes what XML forbids as `_x0000_`, and so reads such text as a character unless its `_` is written that way.
fn escaped(text: &str) -> String {
    let mut xml = String::with_capacity(text.len());
    for (at, character) in text.char_indices().take(MAX_CELL_CHARACTERS) {
        match character {
            '&' => xml += "&amp;",
            '<' => xml += "&lt;",
            '>' => xml += "&gt;",
            '_' if text[at..].starts_with("_x") => xml += "_x005F_",
            '\0'..='\t' | '\x0B'..='\x1F' | '\u{FFFE}' | '\u{FFFF}' => xml += &format!("_x{:04X}_", character as u32),
            _ => xml.push(character),
        }
    }
    xml
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_xml_or_excel_would_read_otherwise_is_escaped() {
        assert_eq!(super::escaped("</t>&\0\n_x0041_"), "&lt;/t&gt;&amp;_x0000_\n_x005F_x0041_");
    }
}
