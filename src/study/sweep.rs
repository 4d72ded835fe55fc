//! `{ from, to, step }` and `{ try = [..] }`: the values of a design that vary.

use std::ops::RangeInclusive;

use serde::Deserialize;
use toml::{Table, Value};

use crate::diagnostic::{Error, Result, from_toml};
use crate::units::{Bytes, Time};

/// One value that varies.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    path: Vec<String>,
    values: Vec<Value>,
    /// Its values are whole numbers in rising order.
    is_rising: bool,
}

impl std::fmt::Display for Axis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.values[..] {
            [first, _, _, .., last] if self.is_rising => {
                write!(f, "{} from {first} to {last}", self.key())
            }
            values if values.len() > 6 => write!(f, "{} in {} ways", self.key(), values.len()),
            values => write!(f, "{} in {}", self.key(), Value::Array(values.to_vec())),
        }
    }
}

const MOST_VALUES: usize = 100_000;

/// What a search can make of an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum AxisKind<'a> {
    /// A rising count of nodes. More seldom does harm.
    Count {
        pool: &'a str,
    },
    /// The same, of replicas.
    Replicas {
        deployment: &'a str,
    },
    /// A node type or a supply. Each value deserves an answer of its own.
    Offer,
    Setting,
}

impl Axis {
    pub(super) fn of_amounts(path: [&str; 3], amounts: RangeInclusive<u32>) -> Self {
        Self {
            path: path.map(str::to_owned).to_vec(),
            values: amounts.map(Value::from).collect(),
            is_rising: true,
        }
    }

    pub fn key(&self) -> String {
        self.path.join(".")
    }

    /// Without `pools` or `deploy` in front.
    pub(super) fn short_key(&self) -> String {
        self.path
            .get(1..)
            .filter(|rest| !rest.is_empty())
            .unwrap_or(&self.path)
            .join(".")
    }

    pub fn kind(&self) -> AxisKind<'_> {
        match &self.path[..] {
            [table, pool, key] if self.is_rising && table == "pools" && key == "count" => {
                AxisKind::Count { pool }
            }
            [table, deployment, key]
                if self.is_rising && table == "deploy" && key == "replicas" =>
            {
                AxisKind::Replicas { deployment }
            }
            [_, .., key] if key == "node" || key == "supply" => AxisKind::Offer,
            _ => AxisKind::Setting,
        }
    }

    pub fn is_amount(&self) -> bool {
        matches!(
            self.kind(),
            AxisKind::Count { .. } | AxisKind::Replicas { .. }
        )
    }

    pub fn is_count(&self) -> bool {
        matches!(self.kind(), AxisKind::Count { .. })
    }

    /// Never zero.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn last(&self) -> usize {
        self.len() - 1
    }

    /// The nodes or replicas that an index stands for.
    pub fn amount(&self, index: usize) -> u32 {
        self.values[index].as_integer().unwrap_or(0) as u32
    }

    /// The first index whose amount, once rounded, is enough, or else the last.
    pub fn nearest(&self, amount: f64) -> usize {
        let is_less = |value: &Value| (value.as_integer().unwrap_or(0) as f64) < amount.round();
        self.values.partition_point(is_less).min(self.last())
    }

    pub(super) fn label(&self, index: usize) -> String {
        label(&self.values[index])
    }

    pub(super) fn json(&self, index: usize) -> serde_json::Value {
        serde_json::to_value(&self.values[index]).unwrap_or_default()
    }
}

fn label(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            let items: Vec<String> = items.iter().map(label).collect();
            format!("[{}]", items.join(","))
        }
        Value::Table(table) => {
            let keys: Vec<String> = table
                .iter()
                .map(|(key, value)| format!("{key}={}", label(value)))
                .collect();
            format!("{{{}}}", keys.join(","))
        }
        other => other.to_string(),
    }
}

/// In file order.
pub(super) fn axes(value: &Value) -> Result<Vec<Axis>> {
    let children: Vec<(String, &Value)> = match value {
        Value::Table(table) if table.contains_key("try") || is_range(table) => {
            let values = values(table)?;
            let is_rising =
                values.iter().all(Value::is_integer) && values.is_sorted_by_key(Value::as_integer);
            return Ok(vec![Axis {
                path: Vec::new(),
                values,
                is_rising,
            }]);
        }
        Value::Table(table) => table
            .iter()
            .map(|(key, child)| (key.clone(), child))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item))
            .collect(),
        _ => Vec::new(),
    };
    let mut all = Vec::new();
    for (key, child) in children {
        let mut found = axes(child).map_err(|error| error.under(&key))?;
        for axis in &mut found {
            axis.path.insert(0, key.clone());
        }
        all.append(&mut found);
    }
    Ok(all)
}

/// A window of a schedule has `from` and `to` too, but also says what holds in it.
pub(super) fn is_range(table: &Table) -> bool {
    let is_window = table.contains_key("replicas") || table.contains_key("layout");
    (table.contains_key("from") || table.contains_key("to")) && !is_window
}

pub(super) fn with_choice(value: &Value, axes: &[Axis], choice: &[usize]) -> Value {
    let mut chosen = value.clone();
    for (axis, index) in axes.iter().zip(choice) {
        let slot = axis
            .path
            .iter()
            .try_fold(&mut chosen, |value, key| match value {
                Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
                _ => value.get_mut(key),
            });
        if let Some(slot) = slot {
            *slot = axis.values[*index].clone();
        }
    }
    chosen
}

/// Saturates.
pub(super) fn count(axes: &[Axis]) -> u64 {
    axes.iter().fold(1, |count, axis| {
        count.saturating_mul(axis.values.len() as u64)
    })
}

/// The last axis varies fastest.
pub(super) fn nth_choice(axes: &[Axis], mut number: u64) -> Vec<usize> {
    let mut choice = vec![0; axes.len()];
    for (index, axis) in choice.iter_mut().zip(axes).rev() {
        *index = (number % axis.values.len() as u64) as usize;
        number /= axis.values.len() as u64;
    }
    choice
}

fn too_many() -> Error {
    Error::new(format!("this sweep has more than {MOST_VALUES} values"))
        .help("narrow it, or give a larger `step`")
}

fn values(table: &Table) -> Result<Vec<Value>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Try {
        r#try: Vec<Value>,
    }

    if !table.contains_key("try") {
        return from_toml::<Range>(table.clone())?.values();
    }
    let mut values: Vec<Value> = Vec::new();
    let tried = from_toml::<Try>(table.clone())?.r#try;
    let mut seen = rustc_hash::FxHashSet::default();
    for (index, value) in tried.iter().enumerate() {
        if !seen.insert(value.to_string()) {
            return Err(Error::new(format!("{value} is tried twice"))
                .help("remove one")
                .under(index)
                .under("try"));
        }
        let inner = axes(value).map_err(|error| error.under(index).under("try"))?;
        if count(&inner).saturating_add(values.len() as u64) > MOST_VALUES as u64 {
            return Err(too_many());
        }
        values.extend(
            (0..count(&inner))
                .map(|number| with_choice(value, &inner, &nth_choice(&inner, number))),
        );
    }
    // Ranges inside the list may overlap, and a design must come only once.
    seen.clear();
    values.retain(|value| seen.insert(value.to_string()));
    if values.is_empty() {
        Err(Error::new("`try` lists nothing").help("give at least one value"))
    } else {
        Ok(values)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Range {
    from: Value,
    to: Value,
    step: Option<Value>,
}

impl Range {
    fn values(&self) -> Result<Vec<Value>> {
        let given = [Some(&self.from), Some(&self.to), self.step.as_ref()];
        let all = |read: &dyn Fn(&Value) -> Option<f64>| {
            given
                .into_iter()
                .flatten()
                .map(read)
                .collect::<Option<Vec<f64>>>()
        };
        let number = |value: &Value| {
            value
                .as_float()
                .or(value.as_integer().map(|whole| whole as f64))
        };
        if let Some(ends) = all(&|value| value.as_integer().map(|whole| whole as f64)) {
            steps(ends[0], ends[1], ends.get(2).or(Some(&1.0)), |number| {
                Value::Integer(number as i64)
            })
        } else if let Some(ends) = all(&number) {
            // Without rounding, three steps of 0.1 would be named 0.30000000000000004.
            steps(ends[0], ends[1], ends.get(2), |number| {
                Value::Float((number * 1e9).round() / 1e9)
            })
        } else if let Some(ends) = all(&|value| {
            value
                .as_str()?
                .parse()
                .ok()
                .map(|time: Time| time.nanos() as f64)
        }) {
            steps(ends[0], ends[1], ends.get(2), |nanos| {
                exact_text(nanos as u64, &DURATIONS)
            })
        } else if let Some(ends) = all(&|value| {
            value
                .as_str()?
                .parse()
                .ok()
                .map(|size: Bytes| size.0 as f64)
        }) {
            steps(ends[0], ends[1], ends.get(2), |bytes| {
                exact_text(bytes as u64, &SIZES)
            })
        } else {
            Err(
                Error::new("a range takes numbers, durations or sizes, all of one kind")
                    .help("list other values with `try`"),
            )
        }
    }
}

const DURATIONS: [(u64, &str); 6] = [
    (3_600_000_000_000, "h"),
    (60_000_000_000, "m"),
    (1_000_000_000, "s"),
    (1_000_000, "ms"),
    (1000, "us"),
    (1, "ns"),
];
const SIZES: [(u64, &str); 4] = [
    (1 << 30, "GiB"),
    (1 << 20, "MiB"),
    (1_000_000, "MB"),
    (1, "B"),
];

/// In the largest unit that leaves no remainder.
fn exact_text(amount: u64, units: &[(u64, &str)]) -> Value {
    let (size, unit) = units
        .iter()
        .find(|(size, _)| amount.is_multiple_of(*size))
        .copied()
        .unwrap_or((1, ""));
    Value::String(format!("{}{unit}", amount / size))
}

fn steps(
    from: f64,
    to: f64,
    step: Option<&f64>,
    value: impl Fn(f64) -> Value,
) -> Result<Vec<Value>> {
    let step = step.filter(|step| **step > 0.0).ok_or_else(|| {
        Error::new("this range needs a `step` above zero")
            .help("add one, as in `{ from = 0.1, to = 0.5, step = 0.1 }`")
    })?;
    let last = ((to - from) / step + 1e-9).floor();
    if last < 0.0 || last.is_nan() {
        return Err(Error::new("the range ends before it starts").help("swap `from` and `to`"));
    }
    if last >= MOST_VALUES as f64 {
        return Err(too_many());
    }
    Ok((0..=last as usize)
        .map(|index| value(from + step * index as f64))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn swept(text: &str) -> String {
        let axes = axes(&Value::Table(format!("key = {text}").parse().unwrap())).unwrap();
        Value::Array(axes[0].values.clone()).to_string()
    }

    #[test]
    fn ranges_include_both_ends() {
        assert_eq!(swept("{ from = 2, to = 6, step = 2 }"), "[2, 4, 6]");
        assert_eq!(
            swept("{ from = 0.1, to = 0.3, step = 0.1 }"),
            "[0.1, 0.2, 0.3]"
        );
        assert_eq!(
            swept("{ from = '30s', to = '90s', step = '30s' }"),
            r#"["30s", "1m", "90s"]"#
        );
    }

    #[test]
    fn tried_tables_may_hold_ranges() {
        let tables = swept("{ try = [{ count = { from = 1, to = 2 } }, { count = 9 }] }");
        assert_eq!(tables, "[{ count = 1 }, { count = 2 }, { count = 9 }]");
    }
}
