use anyhow::Result;
use interop::Context;
pub fn run(_: &Context<'_>) -> Result<()> {
    Ok(())
}
