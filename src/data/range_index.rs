//! Finds those of many ranges that overlap another.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

/// A search tree in a sorted list: the middle of each slice is its root.
#[derive(Debug, Default)]
pub struct RangeIndex(Vec<Node>);

#[derive(Debug)]
struct Node {
    range: Range<usize>,
    position: usize,
    /// The highest end in the slice of which this is the root.
    reach: usize,
}

impl FromIterator<Range<usize>> for RangeIndex {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        fn set_reach(nodes: &mut [Node]) -> usize {
            let (left, [root, right @ ..]) = nodes.split_at_mut(nodes.len() / 2) else { return 0 };
            root.reach = root.range.end.max(set_reach(left)).max(set_reach(right));
            root.reach
        }
        let mut nodes: Vec<_> =
            ranges.into_iter().enumerate().map(|(position, range)| Node { range, position, reach: 0 }).collect();
        nodes.sort_by_key(|node| node.range.start);
        set_reach(&mut nodes);
        Self(nodes)
    }
}

impl RangeIndex {
    /// The positions, in the list that was given, of the ranges that overlap this one. They come in no order.
    pub fn overlapping(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let mut open: SmallVec<[&[Node]; 8]> = smallvec![&self.0[..]];
        let mut nodes: &[Node] = &[];
        std::iter::from_fn(move || {
            loop {
                match nodes.split_at(nodes.len() / 2) {
                    (left, [root, right @ ..]) if root.reach > range.start => {
                        nodes = left;
                        if root.range.start < range.end {
                            open.push(std::mem::replace(&mut nodes, right));
                            if root.range.end > range.start {
                                return Some(root.position);
                            }
                        }
                    }
                    _ => nodes = open.pop()?,
                }
            }
        })
    }

    /// The same in the order of the list.
    pub fn in_order(&self, range: Range<usize>) -> SmallVec<[usize; 4]> {
        let mut positions: SmallVec<_> = self.overlapping(range).collect();
        positions.sort_unstable();
        positions
    }
}
