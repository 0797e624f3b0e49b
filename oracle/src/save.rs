//! Writes what a command has found.

use std::io::Write;
use std::path::Path;

/// Writes a file whole or not at all, making its directory if need be.
pub fn save(path: &Path, text: &str) -> Result<(), String> {
    let write = || {
        if path.exists() && !path.is_file() {
            return std::fs::write(path, text);
        }
        let directory = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        std::fs::create_dir_all(directory)?;
        let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(directory)?;
        file.write_all(text.as_bytes())?;
        Ok(file.persist(path).map(drop)?)
    };
    write().map_err(|error: std::io::Error| format!("cannot write {}: {error}", path.display()))
}
