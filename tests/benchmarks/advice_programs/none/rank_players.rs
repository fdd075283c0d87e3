// Sorts structs by one of their fields, round after round. It waits for branches, not for memory.

struct Player {
    score: u64,
    name: [u8; 32],
    id: u64,
}

const PLAYERS: u64 = 10_000;
const ROUNDS: u64 = 4_500;

fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 31).wrapping_mul(0x9e3779b97f4a7c15);
    value ^ value >> 29
}

fn main() {
    let mut players: Vec<Player> =
        (0..PLAYERS).map(|id| Player { score: 0, name: [id as u8; 32], id }).collect();
    let mut checksum = 0;
    for round in 0..ROUNDS {
        for player in &mut players {
            player.score = mix(mix(player.id) ^ round);
        }
        players.sort_unstable_by_key(|player| player.score);
        checksum += players[0].id + players[0].name[0] as u64;
    }
    println!("{checksum}");
}
