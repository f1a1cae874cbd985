// A profiling workload: generic, inlined Rust that generates text, indexes it and ranks its words.
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

fn make_lines(seed: &mut u64) -> Vec<String> {
    let mut word = || {
        *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
        format!("w{:x}", (*seed >> 33) % 20_000)
    };
    (0..20_000)
        .map(|_| (0..8).map(|_| word()).collect::<Vec<_>>().join(" "))
        .collect()
}

fn index(lines: &[String]) -> HashMap<&str, BTreeMap<usize, usize>> {
    let mut postings: HashMap<_, BTreeMap<_, _>> = HashMap::new();
    for (number, line) in lines.iter().enumerate() {
        for word in line.split_whitespace() {
            *postings.entry(word).or_default().entry(number).or_default() += 1;
        }
    }
    postings
}

fn find_most_frequent_word(lines: &[String]) -> Option<String> {
    let mut ranked: Vec<_> = index(lines).into_iter().collect();
    ranked.sort_by_key(|(word, postings)| (postings.values().sum::<usize>(), *word));
    ranked.last().map(|(word, _)| word.to_uppercase())
}

fn main() {
    let seconds = std::env::args().nth(1).and_then(|text| text.parse().ok());
    let end = Instant::now() + Duration::from_secs(seconds.expect("usage: wordmill SECONDS"));
    std::thread::scope(|scope| {
        for mut seed in [1, 2] {
            scope.spawn(move || {
                while Instant::now() < end {
                    println!("{:?}", find_most_frequent_word(&make_lines(&mut seed)));
                }
            });
        }
    });
}
