//! Symbols that are spelt like dates, and their chronological order.

use std::cmp::Ordering;

const MINUTES_PER_DAY: i64 = 24 * 60;

/// The first instant of a month, a day or a time, written with the year first.
pub(super) struct Date {
    /// Minutes in local time since an arbitrary origin.
    minutes: i64,
    seconds: f64,
    /// The offset of the time zone from UTC in minutes, if there is one.
    utc_offset: Option<i64>,
    /// False for `2010-11`, which may also be a season or a code.
    pub has_day: bool,
}

/// Removes a number of at most `max_digits` digits from the start of `text`.
fn take_number(text: &mut &str, max_digits: usize) -> Option<i64> {
    let length = text.bytes().take_while(u8::is_ascii_digit).count();
    let number = text[..length].parse().ok().filter(|_| length <= max_digits)?;
    *text = &text[length..];
    Some(number)
}

/// Removes one of `separators` and a number of at most two digits from the start of `text`.
fn take_field(text: &mut &str, separators: &[char]) -> Option<i64> {
    let mut rest = text.strip_prefix(separators)?;
    let number = take_number(&mut rest, 2)?;
    *text = rest;
    Some(number)
}

/// Counts the days since an arbitrary origin in the proleptic Gregorian calendar.
fn count_days(year: i64, month: i64, day: i64) -> i64 {
    // Years that start in March have their leap day last.
    let year = year - i64::from(month < 3);
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    365 * year + leap_days + (153 * ((month + 9) % 12) + 2) / 5 + day
}

impl Date {
    /// Parses `1969-07`, `1969-07-20`, `1969/7/20` or `-0500-01-01T20:17:40.5+02:00`.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let mut rest = unsigned;
        let year = take_number(&mut rest, 11)? * if text.starts_with('-') { -1 } else { 1 };
        let year_digits = unsigned.len() - rest.len();
        let month = take_field(&mut rest, &['-', '/']).filter(|&month| month <= 12)?;
        let day = take_field(&mut rest, &['-', '/']);
        if year_digits < 3 || day.map_or(year_digits != 4, |day| day > 31) {
            return None;
        }
        // Wikidata writes an unknown month or day as 00.
        let mut minutes = count_days(year, month.max(1), day.unwrap_or(1).max(1)) * MINUTES_PER_DAY;
        let mut seconds = 0.0;
        if let Some(hour) = take_field(&mut rest, &['T', ' ']) {
            minutes += 60 * hour + take_field(&mut rest, &[':'])?;
            if let Some(digits) = rest.strip_prefix(':') {
                rest = digits.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
                seconds = digits[..digits.len() - rest.len()].parse().ok()?;
            }
        }
        let utc_offset = match rest {
            "" => None,
            "Z" => Some(0),
            _ => Some(parse_utc_offset(rest)?),
        };
        Some(Self { minutes, seconds, utc_offset, has_day: day.is_some() })
    }

    /// Compares two instants. Time zones count only if both have one.
    pub fn compare_with(&self, other: &Self) -> Ordering {
        let shift = self.utc_offset.zip(other.utc_offset).map_or(0, |(own, other)| other - own);
        (self.minutes + shift).cmp(&other.minutes).then(self.seconds.total_cmp(&other.seconds))
    }
}

/// Parses `+02`, `+02:00` or `-0530` as minutes.
fn parse_utc_offset(text: &str) -> Option<i64> {
    let digits = text.strip_prefix(['+', '-'])?.replace(':', "");
    let number = i64::from(digits.parse::<u16>().ok()?);
    let minutes = if digits.len() <= 2 { 60 * number } else { 60 * (number / 100) + number % 100 };
    Some(if text.starts_with('-') { -minutes } else { minutes })
}

/// Returns true for a date such as `03/04/1969`, in which the day and the month are ambiguous.
pub(super) fn is_year_last_date(text: &str) -> bool {
    const SEPARATORS: [char; 3] = ['/', '-', '.'];
    let mut rest = text;
    take_number(&mut rest, 2).is_some()
        && take_field(&mut rest, &SEPARATORS).is_some()
        && rest.strip_prefix(SEPARATORS).is_some_and(|mut year| {
            take_number(&mut year, 4).is_some_and(|year| year >= 1000)
                && (year.is_empty() || year.starts_with(' '))
        })
}
