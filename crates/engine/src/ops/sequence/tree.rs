//! An immutable list that is edited at any position in logarithmic time.
//!
//! It is an AVL tree in the order of the positions. An edit copies the path to its position, and
//! shares the rest with the list that it was made from.

use std::cmp::Ordering;
use std::sync::Arc;

#[derive(Debug, Clone)]
pub(super) struct Tree<T>(Option<Arc<Node<T>>>);

#[derive(Debug)]
struct Node<T> {
    before: Tree<T>,
    item: T,
    after: Tree<T>,
    len: usize,
    height: u8,
}

impl<T> Default for Tree<T> {
    fn default() -> Self {
        Tree(None)
    }
}

impl<T: Clone> Tree<T> {
    pub(super) fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |node| node.len)
    }

    fn height(&self) -> u8 {
        self.0.as_ref().map_or(0, |node| node.height)
    }

    fn root(&self) -> &Node<T> {
        self.0.as_ref().expect("the position is within the list")
    }

    fn parts(&self) -> (Self, T, Self) {
        (self.root().before.clone(), self.root().item.clone(), self.root().after.clone())
    }

    fn join(before: Self, item: T, after: Self) -> Self {
        let (len, height) =
            (before.len() + 1 + after.len(), 1 + before.height().max(after.height()));
        Tree(Some(Arc::new(Node { before, item, after, len, height })))
    }

    /// Joins two trees whose heights differ by at most 2, and rotates if they differ by that much.
    fn balanced(before: Self, item: T, after: Self) -> Self {
        if before.height() > after.height() + 1 {
            let (outer, top, inner) = before.parts();
            if outer.height() >= inner.height() {
                return Self::join(outer, top, Self::join(inner, item, after));
            }
            let (first, middle, second) = inner.parts();
            Self::join(Self::join(outer, top, first), middle, Self::join(second, item, after))
        } else if after.height() > before.height() + 1 {
            let (inner, top, outer) = after.parts();
            if outer.height() >= inner.height() {
                return Self::join(Self::join(before, item, inner), top, outer);
            }
            let (first, middle, second) = inner.parts();
            Self::join(Self::join(before, item, first), middle, Self::join(second, top, outer))
        } else {
            Self::join(before, item, after)
        }
    }

    pub(super) fn get(&self, position: usize) -> &T {
        let Node { before, item, after, .. } = self.root();
        match position.cmp(&before.len()) {
            Ordering::Less => before.get(position),
            Ordering::Equal => item,
            Ordering::Greater => after.get(position - before.len() - 1),
        }
    }

    pub(super) fn inserted(&self, position: usize, new: T) -> Self {
        if self.0.is_none() {
            return Self::join(Tree(None), new, Tree(None));
        }
        let (before, item, after) = self.parts();
        match position.checked_sub(before.len() + 1) {
            None => Self::balanced(before.inserted(position, new), item, after),
            Some(position) => Self::balanced(before, item, after.inserted(position, new)),
        }
    }

    pub(super) fn erased(&self, position: usize) -> Self {
        let (before, item, after) = self.parts();
        match position.cmp(&before.len()) {
            Ordering::Less => Self::balanced(before.erased(position), item, after),
            Ordering::Equal if after.0.is_none() => before,
            Ordering::Equal => Self::balanced(before, after.get(0).clone(), after.erased(0)),
            Ordering::Greater => {
                let after = after.erased(position - before.len() - 1);
                Self::balanced(before, item, after)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_agree_with_a_vector_and_keep_the_tree_shallow() {
        let (mut tree, mut list) = (Tree::default(), Vec::new());
        for step in 0..6000usize {
            // The front, the end and scattered positions take turns.
            let place = |len: usize| [0, len - 1, step * 7919 % len][step / 500 % 3];
            if step % 3 == 2 {
                let position = place(list.len());
                tree = tree.erased(position);
                list.remove(position);
            } else {
                let position = place(list.len() + 1);
                tree = tree.inserted(position, step);
                list.insert(position, step);
            }
            assert!(f64::from(tree.height()) <= 1.45 * (list.len() as f64 + 2.0).log2());
        }
        assert_eq!(Vec::from_iter((0..tree.len()).map(|position| *tree.get(position))), list);
    }
}
