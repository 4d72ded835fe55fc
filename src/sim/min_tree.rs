//! A row of numbers that finds its least, or its first below a bound, in logarithmic time.

/// A position that holds `ABSENT` is never found.
#[derive(Clone, Debug, Default)]
pub(super) struct MinTree {
    /// A binary heap's layout: node 1 is the root, and the second half holds the row.
    nodes: Vec<u64>,
}

impl MinTree {
    pub const ABSENT: u64 = u64::MAX;

    pub fn with_len(len: usize) -> Self {
        Self {
            nodes: vec![Self::ABSENT; 2 * len.next_power_of_two()],
        }
    }

    fn width(&self) -> usize {
        self.nodes.len() / 2
    }

    pub fn get(&self, position: usize) -> u64 {
        self.nodes
            .get(self.width() + position)
            .copied()
            .unwrap_or(Self::ABSENT)
    }

    #[inline]
    pub fn set(&mut self, position: usize, value: u64) {
        if position >= self.width() {
            self.widen(position + 1);
        }
        let mut node = self.width() + position;
        let mut least = value;
        while node > 0 && self.nodes[node] != least {
            self.nodes[node] = least;
            least = least.min(self.nodes[node ^ 1]);
            node /= 2;
        }
    }

    #[cold]
    fn widen(&mut self, len: usize) {
        let mut wider = Self::with_len(len);
        for position in 0..self.width() {
            wider.set(position, self.get(position));
        }
        *self = wider;
    }

    pub fn least(&self) -> u64 {
        self.nodes.get(1).copied().unwrap_or(Self::ABSENT)
    }

    /// The first position that holds the least value.
    pub fn position_of_least(&self) -> Option<usize> {
        self.first_at_most(self.least())
    }

    #[inline]
    pub fn first_at_most(&self, bound: u64) -> Option<usize> {
        let bound = bound.min(Self::ABSENT - 1);
        (self.least() <= bound).then(|| self.descend(1, bound))
    }

    /// The first position after `position` whose value is at most `bound`.
    pub fn next_at_most(&self, position: usize, bound: u64) -> Option<usize> {
        let bound = bound.min(Self::ABSENT - 1);
        let mut node = self.width() + position;
        while node > 1 && self.least() <= bound {
            if node.is_multiple_of(2) && self.nodes[node + 1] <= bound {
                return Some(self.descend(node + 1, bound));
            }
            node /= 2;
        }
        None
    }

    fn descend(&self, mut node: usize, bound: u64) -> usize {
        while node < self.width() {
            node = 2 * node + usize::from(self.nodes[2 * node] > bound);
        }
        node - self.width()
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn searches_agree_with_a_scan_as_the_row_grows() {
        let mut random = crate::random::stream(1, "test", 0);
        let mut tree = MinTree::default();
        let mut row = [MinTree::ABSENT; 37];
        for round in 1..2000 {
            let position = random.random_range(0..row.len().min(round));
            row[position] = if random.random_bool(0.3) {
                MinTree::ABSENT
            } else {
                random.random_range(0..20)
            };
            tree.set(position, row[position]);
            let bound = random.random_range(0..20);
            assert_eq!(
                tree.first_at_most(bound),
                row.iter().position(|value| *value <= bound)
            );
            assert_eq!(
                tree.next_at_most(position, bound),
                (position + 1..row.len()).find(|at| row[*at] <= bound)
            );
            assert_eq!(tree.least(), *row.iter().min().unwrap());
        }
    }
}
