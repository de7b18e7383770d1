//! Decodes a file as it is read. A file that is mapped or read whole would double the peak of memory.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use prost::Message;
use prost::bytes::Buf;
use tract_onnx::tract_hir::internal::*;

/// The message that fills a file.
pub(crate) fn decode<M: Message + Default>(path: &Path) -> TractResult<M> {
    let file = File::open(path)?;
    let mut stream = Stream {
        unread: file.metadata()?.len().try_into()?,
        file,
        piece: Vec::new(),
        used: 0,
        outcome: Ok(()),
    };
    stream.advance(0);
    let message = M::decode(&mut stream);
    stream.outcome?;
    Ok(message?)
}

struct Stream {
    file: File,
    /// The bytes of the file after the piece.
    unread: usize,
    piece: Vec<u8>,
    /// The bytes of the piece that are decoded.
    used: usize,
    /// A `Buf` cannot fail, so the first error waits here.
    outcome: io::Result<()>,
}

impl Buf for Stream {
    fn remaining(&self) -> usize {
        self.piece.len() - self.used + self.unread
    }

    fn chunk(&self) -> &[u8] {
        &self.piece[self.used..]
    }

    fn advance(&mut self, count: usize) {
        const PIECE: usize = 1 << 17;
        self.used += count;
        while self.used >= self.piece.len() && self.unread > 0 {
            self.used -= self.piece.len();
            self.piece.resize(self.unread.min(PIECE), 0);
            self.unread -= self.piece.len();
            if self.outcome.is_ok() {
                self.outcome = self.file.read_exact(&mut self.piece);
            }
        }
    }
}
