//! The scan of JSON Lines. One pass proves each line an object, and finds the wanted values in it.

mod column;
mod keys;
pub mod parser;
pub mod spelling;
pub mod survey;

use arrow_data::ArrayData;

use column::Column;
pub use column::{Form, Shape};
use keys::Keys;
use parser::{Lines, NULL, Parser, Value};

/// The keys that lead to a value. None lead to the record itself.
pub type Path = Vec<String>;

pub struct Scanner {
    /// The wanted paths as a tree. Its first node is the record.
    nodes: Vec<Node>,
    /// For each column, the nodes that may hold its value.
    wanted: Vec<(Vec<usize>, Shape)>,
}

#[derive(Default)]
struct Node {
    keys: Keys,
    children: Vec<usize>,
}

/// One record's value at each node.
type Found<'a> = [Option<Value<'a>>];

impl Scanner {
    /// Of a column's paths, the first that leads to more than a null counts.
    pub fn new(wanted: Vec<(Vec<Path>, Shape)>) -> Self {
        let mut nodes = vec![Node::default()];
        let mut child = |parent: usize, key: &String| {
            let number = nodes[parent].keys.number_of(key.as_bytes(), 0);
            if number == nodes[parent].children.len() {
                let new = nodes.len();
                nodes[parent].children.push(new);
                nodes.push(Node::default());
            }
            nodes[parent].children[number]
        };
        let wanted = wanted.into_iter().map(|(paths, shape)| {
            (paths.iter().map(|path| path.iter().fold(0, &mut child)).collect(), shape)
        });
        Self { wanted: wanted.collect(), nodes }
    }

    /// A row for each of the first records. `None` if a value doesn't fit its column.
    pub fn scan<'a>(&self, data: &'a [u8], most: usize) -> Option<(Lines<'a>, Vec<ArrayData>)> {
        let (mut lines, mut columns) = (Lines::of(data)?, self.columns());
        let mut found = vec![None; self.nodes.len()];
        while lines.records() < most && lines.has_more()? {
            if self.next_record(&mut lines, &mut found) {
                for (column, (nodes, _)) in columns.iter_mut().zip(&self.wanted) {
                    column.push(first_at(nodes, &found))?;
                }
            }
        }
        Some((lines, columns.into_iter().map(Column::finish).collect()))
    }

    /// A row for each line. A value that doesn't fit its column is null. So are all those of a line
    /// that is odd, or that only Python's `json` would read.
    pub fn scan_each_line(&self, data: &[u8]) -> Option<Vec<ArrayData>> {
        let (mut lines, mut columns) = (Lines::of(data)?, self.columns());
        let mut found = vec![None; self.nodes.len()];
        while lines.has_more()? {
            if !self.next_record(&mut lines, &mut found) || !lines.was_standard() {
                found.fill(None);
                lines.odd.clear();
            }
            for (column, (nodes, _)) in columns.iter_mut().zip(&self.wanted) {
                column.push(first_at(nodes, &found)).or_else(|| column.push(None));
            }
        }
        Some(columns.into_iter().map(Column::finish).collect())
    }

    fn columns(&self) -> Vec<Column<'_>> {
        self.wanted.iter().map(|(_, shape)| Column::new(shape)).collect()
    }

    #[inline(always)]
    fn next_record<'a>(&self, lines: &mut Lines<'a>, found: &mut Found<'a>) -> bool {
        found.fill(None);
        found[0] = lines.next(|parser| self.object(&self.nodes[0], parser, found));
        found[0].is_some()
    }

    fn object<'a>(
        &self,
        node: &Node,
        parser: &mut Parser<'a>,
        found: &mut Found<'a>,
    ) -> Option<Value<'a>> {
        let mut likely = 0;
        parser.members(
            #[inline(always)]
            |parser, key| {
                let Some(number) = node.keys.find(&key.text(), likely) else {
                    return parser.value().map(drop);
                };
                likely = number + 1;
                let child = node.children[number];
                if found[child].is_some() {
                    self.forget(child, found); // of two equal keys, the last counts
                }
                found[child] = Some(match &self.nodes[child] {
                    inner if !inner.children.is_empty() && parser.peek() == b'{' => {
                        self.object(inner, parser, found)?
                    }
                    _ => parser.value()?,
                });
                Some(())
            },
        )
    }

    fn forget(&self, node: usize, found: &mut Found) {
        found[node] = None;
        self.nodes[node].children.iter().for_each(|&child| self.forget(child, found));
    }
}

#[inline]
fn first_at<'a, 'f>(nodes: &[usize], found: &'f Found<'a>) -> Option<&'f Value<'a>> {
    let mut values = nodes.iter().filter_map(|&node| found[node].as_ref());
    values.clone().find(|value| value.kind != NULL).or_else(|| values.next())
}
