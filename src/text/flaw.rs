//! What is wrong with a text, and where.

/// A place in a text as an editor shows it: both count from 1, the column in characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub fn of(text: &str, offset: usize) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        Self {
            line: before.matches('\n').count() + 1,
            column: before[line_start..].chars().count() + 1,
        }
    }
}

/// A reason why a text cannot be read or edited.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Flaw {
    pub offset: usize,
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl Flaw {
    pub fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let Position { line, column } = Position::of(text, offset);
        Self { offset: text.floor_char_boundary(offset), line, column, message: message.into() }
    }

    /// A flaw of the text as a whole, reported at its first line.
    pub fn whole(message: impl Into<String>) -> Self {
        Self::at("", 0, message)
    }
}

/// The line of each of many offsets in one text.
#[derive(Debug)]
pub struct LineNumbers(Vec<usize>);

impl LineNumbers {
    pub fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(offset, _)| offset).collect())
    }

    pub fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|&line_end| line_end < offset) + 1
    }
}
