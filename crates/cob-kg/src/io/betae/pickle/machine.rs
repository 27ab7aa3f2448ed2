//! The pickle virtual machine, restricted to the opcodes that build plain data. The comments give
//! the names of the opcodes in Python's `pickletools`.

use super::value::{Global, Object, Value};

type StepResult<T = ()> = Result<T, String>;

const EMPTY_STACK: &str = "an operation lacks its operands";
/// Bytes are kept only if they are short enough to be an integer.
const INTEGER_BYTES: usize = 8;

#[derive(Default)]
struct Machine<'a> {
    bytes: &'a [u8],
    offset: usize,
    objects: Vec<Object>,
    stack: Vec<Value>,
    marks: Vec<usize>,
    memo: Vec<Option<Value>>,
    /// The number of values that calls of `set` and `list` have copied.
    copied: usize,
}

/// Executes a pickle, and returns its objects and its root value.
pub(super) fn execute_pickle(bytes: &[u8]) -> StepResult<(Vec<Object>, Value)> {
    if !matches!(bytes, [0x80, 2..=5, ..]) {
        return Err("not a pickle of protocol 2 to 5".into());
    }
    let mut machine = Machine { bytes, offset: 2, ..Machine::default() };
    loop {
        let offset = machine.offset;
        match machine.execute_opcode() {
            Ok(None) => {}
            Ok(Some(root)) => return Ok((machine.objects, root)),
            Err(cause) => return Err(format!("byte {offset} of the pickle: {cause}")),
        }
    }
}

/// Decodes a little-endian two's complement integer.
fn decode_integer(bytes: &[u8]) -> Value {
    if bytes.len() > INTEGER_BYTES {
        return Value::Other;
    }
    let sign = -i64::from(bytes.last().is_some_and(|&last| last >= 0x80));
    let value = bytes.iter().rev().fold(sign, |value, &byte| value << 8 | i64::from(byte));
    i32::try_from(value).map_or(Value::Other, Value::Int)
}

fn resolve_global(module: &[u8], name: &[u8]) -> StepResult<Value> {
    Ok(Value::Global(match (module, name) {
        (b"builtins" | b"__builtin__", b"set" | b"frozenset") => Global::Set,
        (b"builtins" | b"__builtin__", b"list") => Global::List,
        (b"builtins" | b"__builtin__", b"dict") | (b"collections", b"OrderedDict") => Global::Dict,
        (b"collections", b"defaultdict") => Global::DefaultDict,
        (b"numpy", b"dtype") => Global::Dtype,
        (b"numpy.core.multiarray" | b"numpy._core.multiarray", b"scalar") => Global::Scalar,
        (b"_codecs", b"encode") => Global::Encode,
        _ => {
            let [module, name] =
                [module, name].map(|text| text[..text.len().min(80)].escape_ascii());
            return Err(format!("it refers to {module}.{name}, and only plain data is read"));
        }
    }))
}

impl<'a> Machine<'a> {
    /// Executes one opcode, and returns the root value if it was `STOP`.
    #[inline]
    fn execute_opcode(&mut self) -> StepResult<Option<Value>> {
        let opcode = self.read_bytes(1)?[0];
        let value = match opcode {
            b'K' => Value::Int(self.read_unsigned(1)? as i32), // BININT1
            b'M' => Value::Int(self.read_unsigned(2)? as i32), // BININT2
            b'J' => Value::Int(self.read_unsigned(4)? as i32), // BININT
            0x8a => decode_integer(self.read_prefixed(1)?),    // LONG1
            0x8b => decode_integer(self.read_prefixed(4)?),    // LONG4
            b'N' | 0x88 | 0x89 => Value::Other,                // NONE, NEWTRUE, NEWFALSE
            b'G' => self.read_bytes(8).map(|_| Value::Other)?, // BINFLOAT
            0x8c | b'U' => self.read_string(1)?,               // SHORT_BINUNICODE, SHORT_BINSTRING
            b'X' | b'T' => self.read_string(4)?,               // BINUNICODE, BINSTRING
            0x8d => self.read_string(8)?,                      // BINUNICODE8
            b'C' => self.read_binary(1)?,                      // SHORT_BINBYTES
            b'B' => self.read_binary(4)?,                      // BINBYTES
            0x8e | 0x96 => self.read_binary(8)?,               // BINBYTES8, BYTEARRAY8
            b')' | b']' | 0x8f => self.add_object(Object::Items(Vec::new())), // EMPTY_TUPLE, _LIST, _SET
            b'}' => self.add_object(Object::Dict(Vec::new())),                // EMPTY_DICT
            0x85..=0x87 => {
                self.find_top(usize::from(opcode - 0x84)).map(|from| self.collect_items(from))?
            } // TUPLE1 to 3
            b't' | b'l' | 0x91 => self.pop_mark().map(|from| self.collect_items(from))?, // TUPLE, LIST, FROZENSET
            b'h' => self.load_memo(1)?,                                                  // BINGET
            b'j' => self.load_memo(4)?,            // LONG_BINGET
            b'2' => self.stack[self.find_top(1)?], // DUP
            b'c' => resolve_global(self.read_line()?, self.read_line()?)?, // GLOBAL
            0x93 => {
                // STACK_GLOBAL
                let name = self.pop()?;
                let module = self.pop()?;
                let names = self.get_bytes(module).zip(self.get_bytes(name));
                names.map_or(Err("a name is not a string".into()), |(module, name)| {
                    resolve_global(module, name)
                })?
            }
            b'R' => {
                // REDUCE
                let arguments = self.pop()?;
                let function = self.pop()?;
                self.call_global(function, arguments)
                    .ok_or("a call that does not build plain data")?
            }
            b'.' => return self.pop().map(Some), // STOP
            _ => return self.execute_statement(opcode).map(|()| None),
        };
        self.stack.push(value);
        Ok(None)
    }

    /// Executes an opcode that pushes no value.
    fn execute_statement(&mut self, opcode: u8) -> StepResult {
        match opcode {
            0x95 => self.read_bytes(8).map(drop)?,     // FRAME
            b'(' => self.marks.push(self.stack.len()), // MARK
            b'0' => self.pop().map(drop)?,             // POP
            b'1' => self.pop_mark().map(|from| self.stack.truncate(from))?, // POP_MARK
            b'q' => self.read_unsigned(1).and_then(|slot| self.store_memo(slot))?, // BINPUT
            b'r' => self.read_unsigned(4).and_then(|slot| self.store_memo(slot))?, // LONG_BINPUT
            0x94 => self.store_memo(self.memo.len())?, // MEMOIZE
            b'a' => self.extend_container(self.find_top(1)?, false)?, // APPEND
            b's' => self.extend_container(self.find_top(2)?, true)?, // SETITEM
            b'e' | 0x90 => self.pop_mark().and_then(|from| self.extend_container(from, false))?, // APPENDS, ADDITEMS
            b'u' => self.pop_mark().and_then(|from| self.extend_container(from, true))?, // SETITEMS
            b'b' => {
                // BUILD, for the state of a little-endian NumPy type
                let state = self.pop()?;
                let target = self.stack[self.find_top(1)?];
                match (self.get_object(target), self.get_object(state)) {
                    (Some(Object::Dtype), Some(Object::Items(state)))
                        if state.get(1).and_then(|&order| self.get_bytes(order)) != Some(b">") => {}
                    _ => {
                        return Err("it sets an object's state, and only plain data is read".into());
                    }
                }
            }
            _ => return Err(format!("opcode {opcode:#04x} does not build plain data")),
        }
        Ok(())
    }

    /// Emulates Python's call of `function`, or returns `None` if it is not supported.
    fn call_global(&mut self, function: Value, arguments: Value) -> Option<Value> {
        let (Value::Global(function), Object::Items(arguments)) =
            (function, self.get_object(arguments)?)
        else {
            return None;
        };
        let object = match (function, &arguments[..]) {
            (Global::Set | Global::List, []) => Object::Items(Vec::new()),
            (Global::Set | Global::List, &[source]) => {
                // Each member takes at least one byte, so a valid pickle copies fewer values than
                // it has bytes.
                let Object::Items(items) = self.get_object(source)? else { return None };
                let copied =
                    Some(self.copied + items.len()).filter(|&copied| copied <= self.offset)?;
                let items = items.clone();
                self.copied = copied;
                Object::Items(items)
            }
            (Global::Dict, []) | (Global::DefaultDict, [] | [_]) => Object::Dict(Vec::new()),
            (Global::Dtype, &[code, ..])
                if matches!(self.get_bytes(code)?, b"i2" | b"i4" | b"i8" | b"u4" | b"u8") =>
            {
                Object::Dtype
            }
            (Global::Scalar, &[dtype, bytes]) => {
                let Object::Dtype = self.get_object(dtype)? else { return None };
                return self.get_bytes(bytes).map(decode_integer);
            }
            (Global::Encode, &[text, _]) => {
                let text = self.get_bytes(text).filter(|text| text.len() <= 2 * INTEGER_BYTES)?;
                let latin1 = str::from_utf8(text).ok()?.chars().map(|c| u8::try_from(c).ok());
                Object::Bytes(latin1.collect::<Option<_>>()?)
            }
            _ => return None,
        };
        Some(self.add_object(object))
    }

    #[inline]
    fn read_bytes(&mut self, count: usize) -> StepResult<&'a [u8]> {
        let bytes = self.bytes[self.offset..].get(..count).ok_or("the file is cut short")?;
        self.offset += count;
        Ok(bytes)
    }

    #[inline]
    fn read_unsigned(&mut self, width: usize) -> StepResult<usize> {
        Ok(self
            .read_bytes(width)?
            .iter()
            .rev()
            .fold(0, |value, &byte| value << 8 | usize::from(byte)))
    }

    /// Reads a length of `width` bytes, and then that many bytes.
    fn read_prefixed(&mut self, width: usize) -> StepResult<&'a [u8]> {
        let count = self.read_unsigned(width)?;
        self.read_bytes(count)
    }

    fn read_line(&mut self) -> StepResult<&'a [u8]> {
        let length =
            memchr::memchr(b'\n', &self.bytes[self.offset..]).ok_or("the file is cut short")?;
        Ok(&self.read_bytes(length + 1)?[..length])
    }

    fn read_string(&mut self, width: usize) -> StepResult<Value> {
        let length = self.read_prefixed(width)?.len();
        Ok(self.add_object(Object::Text(self.offset - length..self.offset)))
    }

    fn read_binary(&mut self, width: usize) -> StepResult<Value> {
        let bytes = self.read_prefixed(width)?;
        Ok(if bytes.len() > INTEGER_BYTES {
            Value::Other
        } else {
            self.add_object(Object::Bytes(bytes.into()))
        })
    }

    fn add_object(&mut self, object: Object) -> Value {
        self.objects.push(object);
        Value::Object(self.objects.len() as u32 - 1)
    }

    fn get_object(&self, value: Value) -> Option<&Object> {
        value.resolve_object(&self.objects)
    }

    /// Returns the content of a string or bytes object.
    fn get_bytes(&self, value: Value) -> Option<&[u8]> {
        match self.get_object(value)? {
            Object::Text(range) => Some(&self.bytes[range.clone()]),
            Object::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    fn pop(&mut self) -> StepResult<Value> {
        Ok(self.stack.pop().ok_or(EMPTY_STACK)?)
    }

    /// Returns the stack index of the first of the top `count` values.
    fn find_top(&self, count: usize) -> StepResult<usize> {
        Ok(self.stack.len().checked_sub(count).ok_or(EMPTY_STACK)?)
    }

    /// Pops the last mark, and returns its stack index.
    fn pop_mark(&mut self) -> StepResult<usize> {
        Ok(self.marks.pop().filter(|&from| from <= self.stack.len()).ok_or(EMPTY_STACK)?)
    }

    fn collect_items(&mut self, from: usize) -> Value {
        let items = self.stack.drain(from..).collect();
        self.add_object(Object::Items(items))
    }

    /// Moves the values that start at `from` into the container below them.
    fn extend_container(&mut self, from: usize, is_dictionary: bool) -> StepResult {
        let target = match from.checked_sub(1).map(|below| self.stack[below]) {
            Some(Value::Object(index)) => self.objects.get_mut(index as usize),
            _ => None,
        };
        let values = self.stack.drain(from..);
        match target {
            Some(Object::Items(items)) if !is_dictionary => items.extend(values),
            Some(Object::Dict(items)) if is_dictionary && values.len().is_multiple_of(2) => {
                items.extend(values);
            }
            _ => return Err("items are added to something that cannot hold them".into()),
        }
        Ok(())
    }

    fn store_memo(&mut self, slot: usize) -> StepResult {
        // Slots are numbered consecutively, so a valid one never exceeds the file's length.
        if slot > self.bytes.len() {
            return Err(format!("memo slot {slot} is out of range"));
        }
        self.memo.resize(self.memo.len().max(slot + 1), None);
        self.memo[slot] = Some(self.stack[self.find_top(1)?]);
        Ok(())
    }

    fn load_memo(&mut self, width: usize) -> StepResult<Value> {
        let slot = self.read_unsigned(width)?;
        self.memo.get(slot).copied().flatten().ok_or_else(|| format!("memo slot {slot} is empty"))
    }
}
