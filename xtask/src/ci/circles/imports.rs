//! Which items each source file of a crate takes from which other file.
//!
//! One pass over the syntax notes what each module defines and names. Each name is then followed
//! to its definition, by as much of Rust's rules as the libraries need.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{Spacing, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree, Visibility};

/// For each file, the files that it imports, with the names that it takes from each.
pub type Imports = BTreeMap<PathBuf, BTreeMap<PathBuf, BTreeSet<String>>>;

/// Gives a file's text, if there is such a file.
type Read<'a> = &'a dyn Fn(&Path) -> Option<String>;

/// The segments of a path.
type Segments = Vec<String>;

pub fn of_crate(root: &Path, read: Read) -> Result<Imports> {
    let mut modules = Modules::default();
    modules.add_file(Vec::new(), root, root.parent().unwrap_or(root), read)?;
    let mut imports = Imports::new();
    for (name, module) in &modules.0 {
        for path in &module.mentions {
            if let Some(Target::Item(file, item)) = modules.resolve(name, path, &mut Vec::new())
                && file != module.file
            {
                let from = imports.entry(module.file.clone()).or_default();
                from.entry(file).or_default().insert(item);
            }
        }
    }
    Ok(imports)
}

#[derive(Default)]
struct Module {
    file: PathBuf,
    defined: BTreeSet<String>,
    /// What each name that a `use` brings in stands for.
    aliases: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path in its code, and those of its private `use` items.
    mentions: BTreeSet<Segments>,
}

enum Target {
    Module(Segments),
    Item(PathBuf, String),
}

/// By their paths from the crate's root.
#[derive(Default)]
struct Modules(BTreeMap<Segments, Module>);

impl Modules {
    fn add_file(&mut self, name: Segments, file: &Path, dir: &Path, read: Read) -> Result<()> {
        let text = read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let syntax = syn::parse_file(&text).with_context(|| format!("in {}", file.display()))?;
        self.add(name, &syntax.items, file, dir, read)
    }

    /// `dir` holds the files of the module's children.
    fn add(
        &mut self,
        name: Segments,
        items: &[Item],
        file: &Path,
        dir: &Path,
        read: Read,
    ) -> Result<()> {
        let mut module = Module { file: file.into(), ..Module::default() };
        for item in items {
            let (attributes, ident) = head(item);
            if is_for_tests(attributes) {
                continue;
            }
            let Item::Mod(child) = item else {
                module.defined.extend(ident.map(ToString::to_string));
                module.visit_item(item);
                continue;
            };
            let last = child.ident.to_string();
            let (dir, name) = (dir.join(&last), [&name[..], &[last]].concat());
            if let Some((_, items)) = &child.content {
                self.add(name, items, file, &dir, read)?;
            } else {
                let flat = dir.with_extension("rs");
                let file = if read(&flat).is_some() { flat } else { dir.join("mod.rs") };
                self.add_file(name, &file, &dir, read)?;
            }
        }
        self.0.insert(name, module);
        Ok(())
    }

    /// What `path` means in the module `from`. `None` for a local name or another crate's.
    ///
    /// `open` holds the look-ups under way, since glob imports may lead back to their start.
    fn resolve(
        &self,
        from: &[String],
        path: &[String],
        open: &mut Vec<Segments>,
    ) -> Option<Target> {
        let mut at = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            match segment.as_str() {
                "crate" => at.clear(),
                "self" => {}
                "super" => drop(at.pop()),
                _ => match self.look_up(&at, segment, index + 1 == path.len(), open) {
                    Some(Target::Module(module)) => at = module,
                    // The module must have it, so one of its macro calls defines it.
                    None if index > 0 && !self.0[&at].aliases.contains_key(segment) => {
                        return Some(Target::Item(self.0[&at].file.clone(), segment.clone()));
                    }
                    found => return found,
                },
            }
        }
        Some(Target::Module(at))
    }

    fn look_up(
        &self,
        at: &[String],
        name: &String,
        is_last: bool,
        open: &mut Vec<Segments>,
    ) -> Option<Target> {
        let (module, full) = (&self.0[at], [at, std::slice::from_ref(name)].concat());
        // A function or a macro may share its name with a module.
        let is_other = module.defined.contains(name) || module.aliases.contains_key(name);
        if self.0.contains_key(&full) && !(is_last && is_other) {
            return Some(Target::Module(full));
        } else if module.defined.contains(name) {
            return Some(Target::Item(module.file.clone(), name.clone()));
        } else if open.contains(&full) {
            return None;
        }
        open.push(full);
        let found = match module.aliases.get(name) {
            Some(path) => self.resolve(at, path, open),
            None => module.globs.iter().find_map(|glob| {
                let first = glob.first().filter(|first| *first != name)?;
                // The start of a glob's own path is not sought in the other globs.
                let child = [at, std::slice::from_ref(first)].concat();
                let is_known = ["crate", "self", "super"].contains(&first.as_str())
                    || self.0.contains_key(&child)
                    || module.aliases.contains_key(first);
                match is_known.then(|| self.resolve(at, glob, open))?? {
                    Target::Module(source) => self.look_up(&source, name, is_last, open),
                    Target::Item(..) => None,
                }
            }),
        };
        open.pop();
        found
    }
}

impl Module {
    fn add_use(&mut self, mut path: Segments, tree: &UseTree, is_import: bool) {
        let (ident, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree, is_import);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|it| self.add_use(path.clone(), it, is_import));
            }
            UseTree::Glob(_) => {
                self.mentions.extend(is_import.then(|| path.clone()));
                return self.globs.push(path);
            }
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        path.extend((ident != "self").then(|| ident.to_string()));
        self.mentions.extend(is_import.then(|| path.clone()));
        self.aliases.extend(alias.or(path.last().cloned()).map(|name| (name, path)));
    }

    /// A macro's tokens have no syntax tree, so any `a::b` among them is taken for a path.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Vec::new(), 0);
        let end = |module: &mut Self, path: Segments| {
            // A lone word in lower case is more likely a field or a variable than an item.
            let is_type = path.first().is_some_and(|it| it.starts_with(char::is_uppercase));
            module.mentions.extend((is_type || path.len() > 1).then_some(path));
        };
        for token in tokens {
            match token {
                TokenTree::Punct(it)
                    if it.as_char() == ':' && (colons == 1 || it.spacing() == Spacing::Joint) =>
                {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(ident) if colons == 2 => path.push(ident.to_string()),
                other => {
                    end(self, std::mem::take(&mut path));
                    match other {
                        TokenTree::Ident(ident) => path.push(ident.to_string()),
                        TokenTree::Group(group) => self.add_tokens(group.stream()),
                        _ => {}
                    }
                }
            }
            colons = 0;
        }
        end(self, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Vec::new(), &item.tree, matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.insert(path.segments.iter().map(|it| it.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }

    fn visit_attribute(&mut self, _: &Attribute) {}

    fn visit_visibility(&mut self, _: &Visibility) {}
}

/// An item's attributes, and the name that it defines.
fn head(item: &Item) -> (&[Attribute], Option<&syn::Ident>) {
    match item {
        Item::Const(it) => (&it.attrs, Some(&it.ident)),
        Item::Enum(it) => (&it.attrs, Some(&it.ident)),
        Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
        Item::Impl(it) => (&it.attrs, None),
        Item::Macro(it) => (&it.attrs, it.ident.as_ref()),
        Item::Mod(it) => (&it.attrs, Some(&it.ident)),
        Item::Static(it) => (&it.attrs, Some(&it.ident)),
        Item::Struct(it) => (&it.attrs, Some(&it.ident)),
        Item::Trait(it) => (&it.attrs, Some(&it.ident)),
        Item::Type(it) => (&it.attrs, Some(&it.ident)),
        Item::Use(it) => (&it.attrs, None),
        _ => (&[], None),
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let conditions = attributes.iter().filter(|it| it.path().is_ident("cfg"));
    conditions.filter_map(|it| it.meta.require_list().ok()).any(|list| {
        let condition = list.tokens.to_string().replace(' ', "");
        condition == "test" || condition.starts_with("all(test,")
    })
}
