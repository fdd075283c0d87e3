// Rust's owners of heap memory. It prints what truth.h describes.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Arc;

const COUNT: usize = 2048;

#[derive(Clone, Default)]
pub struct Order {
    id: u64,
    filled: Cell<u64>,
    limit: Option<u32>,
}

// It is of the same size, so the two share the code that grows a vector.
#[derive(Clone, Default)]
pub struct Quote {
    bid: u64,
    ask: u64,
    size: u64,
}

#[derive(Default)]
#[repr(align(64))]
pub struct Worker {
    epoch: AtomicU64,
}

fn touches<T>(member: &T, what: &str, line: u32, field: &str) {
    let (size, name) = (std::mem::size_of::<T>(), "collections");
    println!("hot\t{member:p} {size} 0 1\t{name}::{what} allocated at {name}.rs:{line}\t{name}::{field}");
}

#[no_mangle]
#[inline(never)]
pub fn hot(orders: &mut Vec<Order>, quotes: &mut Vec<Quote>, boxes: &[Box<Order>], workers: &[Arc<Worker>]) {
    for step in 0..COUNT {
        let index = step * 769 % COUNT;
        orders[index].id += orders[index].limit.unwrap_or(1) as u64;
        quotes[index].ask += quotes[index].bid + quotes[index].size;
        boxes[index].filled.set(boxes[index].filled.get() + 1);
        workers[index].epoch.fetch_add(1, Relaxed);
    }
}

fn main() {
    let (mut orders, mut quotes) = (Vec::new(), Vec::new());
    let (mut boxes, mut workers) = (Vec::new(), Vec::new());
    let first = line!() + 2;
    for _ in 0..COUNT {
        orders.push(Order::default());
        quotes.push(Quote::default());
        boxes.push(Box::new(Order::default()));
        workers.push(Arc::new(Worker::default()));
    }
    for index in 0..COUNT {
        touches(&orders[index].id, "Order[*]", first, "Order::id");
        touches(&orders[index].limit, "Order[*]", first, "Order::limit");
        touches(&quotes[index].ask, "Quote[*]", first + 1, "Quote::ask");
        touches(&boxes[index].filled, "Order", first + 2, "Order::filled");
        touches(&workers[index].epoch, "Worker", first + 3, "Worker::epoch");
    }
    for _ in 0..12000 {
        hot(&mut orders, &mut quotes, &boxes, &workers);
    }
}
