//! Rust code that depends on every generated name and on the type of every accessor.

use std::fmt::Write;

use anyhow::Result;

use crate::codegen::emit::{getter, stem};
use crate::codegen::merge::Protocol;
use crate::codegen::schema::{Base, Field, snake_case};

pub fn uses_of_all(protocol: &Protocol) -> Result<String> {
    let mut out = String::from("#[allow(unused)]\nmod every_name {\nuse kafka_wire::*;\n");
    for message in protocol.requests.values().chain(protocol.responses.values()) {
        let module = snake_case(message.name());
        writeln!(out, "fn {module}<'a: 'a>() {{ use messages::{module}::*;")?;
        writeln!(out, "let _ = <messages::{} as Message>::VERSIONS;", message.name())?;
        for item in &message.structs {
            let this = format!("{}<'a>", item.name);
            for field in &item.fields {
                let (name, value) = (&field.name, rust_type(field));
                writeln!(out, "let _: fn(&{this}) -> {value} = <{this}>::{};", getter(name))?;
                writeln!(out, "let _: fn({this}, {value}) -> {this} = <{this}>::with_{name};")?;
            }
        }
        out += "}\n";
    }
    out += "fn constants() {\n";
    for request in protocol.requests.values() {
        writeln!(out, "let _ = ApiKey::{};", snake_case(stem(request.name())).to_uppercase())?;
    }
    for error in protocol.errors.values() {
        writeln!(out, "let _ = ErrorCode::{};", error.name)?;
    }
    Ok(out + "}\n}\n")
}

fn rust_type(field: &Field) -> String {
    let base = match &field.base {
        Base::Primitive("str") => "&'a str".into(),
        Base::Primitive("bytes") => "&'a [u8]".into(),
        Base::Primitive("uuid") => "[u8; 16]".into(),
        Base::Primitive(number) => number.to_string(),
        Base::Struct(name) => format!("{name}<'a>"),
    };
    let value = if field.is_list { format!("List<'a, {base}>") } else { base };
    if field.is_nullable() { format!("Option<{value}>") } else { value }
}
