//! Compiling Lua.

use std::ffi::CStr;

/// The compiler's memory is not metered and it cannot be interrupted, so its input is limited.
const MAX_SOURCE: usize = 16 << 20;

/// Made only by the compiler. Luau trusts bytecode, so it must never come from outside.
pub struct Bytecode(Vec<u8>);

impl Bytecode {
    /// The error is Lua's message, which starts with the chunk's name.
    pub fn compile(source: &[u8], name: &CStr) -> Result<Bytecode, String> {
        let name = name.to_string_lossy();
        let name = name.strip_prefix(['@', '=']).unwrap_or(&name);
        if source.len() > MAX_SOURCE {
            return Err(format!("{name}: the source is longer than {} MB", MAX_SOURCE >> 20));
        }
        // As a built-in it would be looked up after its argument, and a loading library told of the wrong missing name.
        let compiler = mlua::chunk::Compiler::new().add_disabled_builtin("getmetatable");
        compiler.compile(source).map(Bytecode).map_err(|error| match error {
            mlua::Error::SyntaxError { message, .. } => format!("{name}:{message}"),
            other => format!("{name}:{other}"),
        })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}
