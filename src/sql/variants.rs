//! A statement with one of the slips that are made when SQL is written anew.

use std::ops::Range;

use super::{Plan, Reader, Schema, Token, tokenize};

/// Words that end the keys of an ORDER BY.
const AFTER_KEY: [&str; 9] = [",", "FETCH", "LIMIT", "OFFSET", "FOR", "WITH", "OPTIMIZE", "QUERYNO", "SKIP"];
const REPLACEMENTS: [(&str, &str); 15] = [
    ("LEFT JOIN", "JOIN"),
    ("LEFT OUTER JOIN", "JOIN"),
    ("FULL JOIN", "LEFT JOIN"),
    ("FULL OUTER JOIN", "LEFT JOIN"),
    ("UNION ALL", "UNION"),
    ("UNION SELECT", "UNION ALL SELECT"),
    ("SELECT DISTINCT", "SELECT"),
    ("( DISTINCT", "("),
    ("SUM (", "MAX ("),
    ("SUM (", "SUM ( DISTINCT"),
    ("AVG (", "MAX ("),
    ("AVG (", "AVG ( DISTINCT"),
    ("COUNT (", "COUNT ( DISTINCT"),
    ("MAX (", "MIN ("),
    ("MIN (", "MAX ("),
];

const LOST_FUNCTIONS: [&str; 6] = ["UPPER", "LOWER", "TRIM", "LTRIM", "STRIP", "ABS"];

pub struct Variant {
    pub plan: Plan,
    /// The key of an ORDER BY that it sorts on the other way, if that is the slip.
    pub reversed_key: Option<String>,
}

/// Tokens to put in the place of some of the statement's.
type Edit = (Range<usize>, Vec<Token>);

fn words(text: &str) -> Vec<Token> {
    tokenize(text.as_bytes()).into_iter().map(|(token, _)| token).collect()
}

impl Plan {
    pub fn counts_months(&self) -> bool {
        self.calls("months") || self.calls("years")
    }

    pub fn ignores_case(&self) -> bool {
        self.calls("UPPER") || self.calls("LOWER")
    }

    fn calls(&self, function: &str) -> bool {
        self.sql[0].contains(&format!("call('{function}'"))
    }

    /// Each call of the function gives its argument as it is.
    fn without(&self, function: &str) -> Option<Edit> {
        let kept = self.tokens.iter().filter(|token| !token.is(function)).cloned();
        self.calls(function).then(|| (0..self.tokens.len(), kept.collect()))
    }

    /// Each has the plan's own parameters and comparisons. `scales` are those of the numbers that receive its result.
    pub fn variants(&self, schema: &Schema, scales: &[i8]) -> Vec<Variant> {
        let tokens = &self.tokens[..];
        let mut edits = Vec::new();
        for reader in (0..tokens.len()).map(|at| Reader { tokens, at }) {
            edits.extend(slips_at(reader, scales).into_iter().map(|edit| (edit, None)));
            edits.extend(self.slips_in_keys(schema, reader));
        }
        edits.extend(self.extremes().map(|edit| (edit, None)));
        edits.extend(LOST_FUNCTIONS.into_iter().filter_map(|name| self.without(name)).map(|edit| (edit, None)));
        let edited = edits.into_iter().filter_map(|((range, new), reversed_key)| {
            let plan = Self::new(schema, &[&tokens[..range.start], &new, &tokens[range.end..]].concat()).ok()?;
            let fits = (plan.parameters, plan.comparisons.len()) == (self.parameters, self.comparisons.len());
            fits.then_some(Variant { plan, reversed_key })
        });
        let others = self.partial_keys(schema).chain(self.single_matches());
        edited.chain(others.map(|plan| Variant { plan, reversed_key: None })).collect()
    }

    /// In place of the first row, the greatest or the least of each column.
    fn extremes(&self) -> impl Iterator<Item = Edit> {
        let edit = |function: &str| {
            let mut reader = Reader::new(&self.tokens);
            let mut new = (self.is_limited && self.outputs.len() > 1 && reader.take("SELECT")).then(Vec::new)?;
            while new.is_empty() || reader.take(",") {
                let (start, opening) = (reader.at, format!("{}{function}(", if new.is_empty() { "" } else { "," }));
                reader.skip_to(&[",", "FROM"]);
                new.extend([&words(&opening), &self.tokens[start..reader.at], &words(")")].concat());
            }
            let from = reader.at;
            reader.skip_to(&["ORDER BY", "FETCH", "LIMIT"]);
            Some((1..self.tokens.len(), [&new, &self.tokens[from..reader.at], &words("GROUP BY NULL")].concat()))
        };
        ["MAX", "MIN"].into_iter().filter_map(edit)
    }

    /// A join in place of EXISTS or IN repeats a row that has two matches. Each of these loses such a row.
    fn single_matches(&self) -> impl Iterator<Item = Self> {
        let counted = |sql: &str, which: usize| {
            let start = sql.match_indices("EXISTS(").nth(which)?.0;
            let mut depth = 0;
            let end = start
                + sql[start..].find(|each| {
                    depth += i32::from(each == '(') - i32::from(each == ')');
                    each == ')' && depth == 0
                })?;
            let query = &sql[start + "EXISTS".len()..=end];
            let (before, after) = (
                &sql[..start],
                sql[end + 1..].replacen(" OR ", " OR 0 AND ", usize::from(query.contains(" AS member "))),
            );
            Some(format!("{before}(SELECT count(*) FROM {query})=1{after}"))
        };
        (0..).map_while(move |which| {
            Some(Self { sql: [counted(&self.sql[0], which)?, counted(&self.sql[1], which)?], ..self.clone() })
        })
    }

    /// Each key of an ORDER BY or a GROUP BY left out, and each of an ORDER BY reversed, or with NULL at the other end.
    fn slips_in_keys(&self, schema: &Schema, mut reader: Reader) -> Vec<(Edit, Option<String>)> {
        let Some(clause) = reader.take_any(&["ORDER BY", "GROUP BY"]) else { return Vec::new() };
        let mut edits = Vec::new();
        loop {
            let start = reader;
            reader.skip_to(&[&AFTER_KEY[..], &["ASC", "DESC", "NULLS", "HAVING", "ORDER", "UNION"]].concat());
            let (end, is_descending) = (reader.at, reader.take_any(&["ASC", "DESC"]) == Some("DESC"));
            if clause == "ORDER BY" {
                let (mut key, reversed) = (start, words(if is_descending { "ASC" } else { "DESC" }));
                let output = key.integer().ok().and_then(|place| self.outputs.get(place.wrapping_sub(1)));
                let name = output.map_or_else(|| key.table_name().unwrap_or("an expression"), |(name, _)| name);
                let name = if name.parse::<usize>().is_ok() { format!("column {name}") } else { name.into() };
                edits.push(((end..reader.at, reversed), Some(name)));
                let is_nullable = schema.tables.iter().flat_map(|table| &table.columns).any(|column| {
                    column.is_nullable && self.tokens[start.at..end].iter().any(|token| token.is(&column.name))
                });
                let nulls = words(if is_descending { "NULLS LAST" } else { "NULLS FIRST" });
                edits.extend(is_nullable.then_some(((reader.at..reader.at, nulls), None)));
            }
            edits.push(((start.at..end, words("NULL")), None));
            reader.take_any(&["NULLS FIRST", "NULLS LAST"]);
            if !reader.take(",") {
                return edits;
            }
        }
    }

    /// JDBC has no WHERE CURRENT OF, so the row is found by its key. Each of these forgets one column of that.
    fn partial_keys<'a>(&'a self, schema: &'a Schema) -> impl Iterator<Item = Self> + 'a {
        let table = self.action.changed_table().filter(|_| self.cursor.is_some());
        let keys = table.into_iter().flat_map(|table| schema.tables[table].key().iter().map(move |&at| (table, at)));
        keys.map(|(table, forgotten)| {
            let others = schema.tables[table].key().iter().filter(|&&at| at != forgotten);
            let same: String = others.map(|at| format!("own.c{at}=target.c{at} AND ")).collect();
            let rows = format!("WHERE EXISTS(SELECT 1 FROM t{table} AS own WHERE {same}own.rowid=");
            Self { sql: self.sql.clone().map(|sql| sql.replace("WHERE rowid=", &rows) + ")"), ..self.clone() }
        })
    }
}

fn slips_at(mut reader: Reader, scales: &[i8]) -> Vec<Edit> {
    let (start, mut edits) = (reader, Vec::new());
    for (old, new) in REPLACEMENTS.into_iter().filter(|(old, _)| start.sees(old)) {
        edits.push((start.at..start.at + old.split(' ').count(), words(new)));
    }
    let follows_dot = start.at > 0 && start.tokens[start.at - 1].is(".");
    let others = if reader.take("AVG (") {
        reader.skip_to(&[]);
        let operand = &start.tokens[start.at + 2..reader.at];
        let rounded = |scale| [&words("ROUND(AVG(1.0 * (")[..], operand, &words(&format!(")), {scale}"))].concat();
        let null_as_zero = [&words("AVG(COALESCE(")[..], operand, &words(", 0)")].concat();
        scales.iter().map(rounded).chain([null_as_zero]).collect()
    } else if reader.take_any(&["COALESCE (", "VALUE (", "IFNULL ("]).is_some() {
        reader.skip_to(&[","]);
        let kept = [&start.tokens[start.at..reader.at], &words(", NULL")].concat();
        reader.skip_to(&[]);
        vec![kept]
    } else if reader.take_any(&["INNER JOIN", "JOIN"]).is_some() {
        vec![words("LEFT JOIN")]
    } else if reader.take("COUNT (") && !reader.sees("*") {
        reader.skip_to(&[]);
        vec![words("COUNT(*")]
    } else if reader.take("CURRENT DATE") || reader.take("CURRENT_DATE") {
        ["+", "-"].map(|sign| words(&format!("(CURRENT DATE {sign} 1 DAY)"))).into()
    } else if let Some(Token::Text(pattern)) = start.rest().get(1).filter(|_| reader.take("LIKE")) {
        reader.at += 1;
        let plain = pattern.iter().copied().filter(|&byte| byte != b'%').collect();
        let others = [[b"%", &pattern[..]].concat(), [&pattern[..], b"%"].concat(), plain];
        let changed =
            others.into_iter().filter(|other| other != pattern && !other.windows(2).any(|pair| pair == b"%%"));
        changed.map(|other| vec![start.tokens[start.at].clone(), Token::Text(other)]).collect()
    } else if let Ok(count) = reader.integer() {
        let days = reader.take_any(&["DAY", "DAYS"]).into_iter().flat_map(|_| [count + 1, count.saturating_sub(1)]);
        days.map(|days| words(&format!("{days} DAYS"))).collect()
    } else if !follows_dot && reader.table_name().is_ok() && reader.take_any(&["IS NULL", "IS NOT NULL"]).is_some() {
        vec![words("0 IS NULL"), words("0 IS NOT NULL")]
    } else {
        Vec::new()
    };
    edits.extend(others.into_iter().map(|new| (start.at..reader.at, new)));
    edits
}
