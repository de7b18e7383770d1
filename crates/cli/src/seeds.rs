//! Seeds as the command takes them.

/// Parses the value of `--seed`, or one of `--row-seeds`.
pub(crate) fn seed(text: &str) -> Result<u64, String> {
    text.trim()
        .parse()
        .map_err(|_| format!("a seed is a whole number from 0 to {} (2^64 - 1)", u64::MAX))
}
