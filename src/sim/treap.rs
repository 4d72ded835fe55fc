//! Items in the order of their keys, which finds the next whose value is within a bound in
//! logarithmic time. Unlike a `MinTree`'s, its order may change.

use crate::random::mixed;

/// Items are numbered from 0. No two that are in it may have the same key.
pub(super) struct Treap<K> {
    nodes: Vec<Node<K>>,
    root: Link,
}

type Link = Option<u32>;

#[derive(Clone, Copy, Default)]
struct Node<K> {
    key: K,
    value: u64,
    /// The least value of itself and all below it.
    least: u64,
    /// No node lies below one of a lesser height. Being random keeps the tree shallow.
    height: u32,
    before: Link,
    after: Link,
    is_in: bool,
}

impl<K: Copy + Default + Ord> Treap<K> {
    pub fn with_room_for(items: usize) -> Self {
        let node = |item: usize| Node {
            height: mixed(item as u64) as u32,
            ..Node::default()
        };
        Self {
            nodes: (0..items).map(node).collect(),
            root: None,
        }
    }

    pub fn get(&self, item: usize) -> Option<(K, u64)> {
        let node = &self.nodes[item];
        node.is_in.then_some((node.key, node.value))
    }

    /// None takes the item out.
    pub fn set(&mut self, item: usize, entry: Option<(K, u64)>) {
        let old = self.get(item);
        if old == entry {
            return;
        }
        if let Some((key, _)) = old {
            self.root = self.remove(self.root, key);
        }
        let node = &mut self.nodes[item];
        node.is_in = entry.is_some();
        if let Some((key, value)) = entry {
            node.key = key;
            node.value = value;
            self.root = self.insert(self.root, item as u32);
        }
    }

    /// The first item, or the first after `key`, whose value is at most `bound` and that `accepts`
    /// takes. Only the bound saves time.
    pub fn next_at_most(
        &self,
        key: Option<K>,
        bound: u64,
        accepts: &impl Fn(usize) -> bool,
    ) -> Option<(usize, K)> {
        let item = self.search(self.root, key, bound, accepts)?;
        Some((item, self.nodes[item].key))
    }

    fn search(
        &self,
        link: Link,
        key: Option<K>,
        bound: u64,
        accepts: &impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let item = link? as usize;
        let node = &self.nodes[item];
        if node.least > bound {
            return None;
        }
        if key.is_some_and(|key| node.key <= key) {
            return self.search(node.after, key, bound, accepts);
        }
        self.search(node.before, key, bound, accepts)
            .or_else(|| (node.value <= bound && accepts(item)).then_some(item))
            .or_else(|| self.search(node.after, None, bound, accepts))
    }

    fn node(&self, item: u32) -> Node<K> {
        self.nodes[item as usize]
    }

    /// Gives an item these children. This and the next four give the root of what they leave.
    fn link(&mut self, item: u32, before: Link, after: Link) -> Link {
        let least = |link: Link| link.map_or(u64::MAX, |child| self.node(child).least);
        let below = least(before).min(least(after));
        let node = &mut self.nodes[item as usize];
        node.before = before;
        node.after = after;
        node.least = node.value.min(below);
        Some(item)
    }

    fn insert(&mut self, link: Link, item: u32) -> Link {
        let new = self.node(item);
        let Some(top) = link.filter(|top| self.node(*top).height >= new.height) else {
            let (before, after) = self.split(link, new.key);
            return self.link(item, before, after);
        };
        let node = self.node(top);
        if new.key < node.key {
            let before = self.insert(node.before, item);
            self.link(top, before, node.after)
        } else {
            let after = self.insert(node.after, item);
            self.link(top, node.before, after)
        }
    }

    fn remove(&mut self, link: Link, key: K) -> Link {
        let top = link?;
        let node = self.node(top);
        if key == node.key {
            self.join(node.before, node.after)
        } else if key < node.key {
            let before = self.remove(node.before, key);
            self.link(top, before, node.after)
        } else {
            let after = self.remove(node.after, key);
            self.link(top, node.before, after)
        }
    }

    /// Those before `key`, and the others.
    fn split(&mut self, link: Link, key: K) -> (Link, Link) {
        let Some(top) = link else {
            return (None, None);
        };
        let node = self.node(top);
        if node.key < key {
            let (before, after) = self.split(node.after, key);
            (self.link(top, node.before, before), after)
        } else {
            let (before, after) = self.split(node.before, key);
            (before, self.link(top, after, node.after))
        }
    }

    /// Every key of `before` is less than every key of `after`.
    fn join(&mut self, before: Link, after: Link) -> Link {
        let (Some(left), Some(right)) = (before, after) else {
            return before.or(after);
        };
        if self.node(left).height >= self.node(right).height {
            let joined = self.join(self.node(left).after, after);
            self.link(left, self.node(left).before, joined)
        } else {
            let joined = self.join(before, self.node(right).before);
            self.link(right, joined, self.node(right).after)
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn search_agrees_with_a_scan() {
        let mut random = crate::random::stream(1, "test", 0);
        let mut treap = Treap::with_room_for(40);
        let mut entries = [None; 40];
        for _ in 0..4000 {
            let item = random.random_range(0..entries.len());
            let entry = (
                (random.random_range(0..30), item),
                random.random_range(0..20),
            );
            entries[item] = random.random_bool(0.7).then_some(entry);
            treap.set(item, entries[item]);
            let after = random
                .random_bool(0.8)
                .then(|| (random.random_range(0..30), 20));
            let bound = random.random_range(0..20);
            let accepts = |item: usize| !item.is_multiple_of(5);
            let all = entries.iter().flatten().filter(|(key, _)| accepts(key.1));
            let within = all.filter(|(key, value)| Some(*key) > after && *value <= bound);
            let first = within.min().map(|(key, _)| (key.1, *key));
            assert_eq!(treap.next_at_most(after, bound, &accepts), first);
        }
    }
}
