//! Exact decimal arithmetic: 128 bits while they suffice, and as many as needed after that.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use num_bigint::BigInt;
use num_traits::float::FloatCore;
use num_traits::{Signed, ToPrimitive, Zero};

/// How many decimals GnuCOBOL adds to a quotient.
const QUOTIENT_DECIMALS: i32 = 38;
const MAX_POWER_BITS: u64 = 20_000;

const POWERS: [i128; 39] = {
    let mut powers = [1; 39];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

/// Absent when negative or beyond 128 bits.
#[inline]
pub fn power_of_ten(exponent: i32) -> Option<i128> {
    POWERS.get(usize::try_from(exponent).ok()?).copied()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Rounding {
    Truncate,
    /// COBOL's ROUNDED.
    HalfAwayFromZero,
    HalfEven,
    HalfTowardZero,
    /// What `Math.round` does.
    HalfCeiling,
    Floor,
    AwayFromZero,
}

/// `mantissa / 10^scale`
#[derive(Debug, Clone)]
pub struct Decimal {
    mantissa: Mantissa,
    scale: i32,
}

#[derive(Debug, Clone)]
enum Mantissa {
    Small(i128),
    Big(Box<BigInt>),
}

impl Decimal {
    pub const ZERO: Self = Self::new(0, 0);

    #[inline]
    pub const fn new(mantissa: i128, scale: i32) -> Self {
        Self { mantissa: Mantissa::Small(mantissa), scale }
    }

    fn from_big(mantissa: BigInt, scale: i32) -> Self {
        Self { mantissa: mantissa.to_i128().map_or_else(|| Mantissa::Big(Box::new(mantissa)), Mantissa::Small), scale }
    }

    /// The shortest decimal that reads back as this number; zero if it is not finite.
    pub fn from_f64(value: f64) -> Self {
        value.to_string().parse().unwrap_or(Self::ZERO)
    }

    /// The very value that the bits hold; zero if it is not finite.
    pub fn from_f64_exactly(value: f64) -> Self {
        let (mantissa, exponent, sign) = if value.is_finite() { FloatCore::integer_decode(value) } else { (0, 0, 1) };
        let spare = mantissa.trailing_zeros().min(63);
        let (mantissa, exponent) = (BigInt::from(mantissa >> spare) * sign, i32::from(exponent) + spare as i32);
        match exponent {
            _ if mantissa.is_zero() => Self::ZERO,
            0.. => Self::from_big(mantissa << exponent, 0),
            _ => Self::from_big(mantissa * BigInt::from(5).pow(exponent.unsigned_abs()), -exponent),
        }
    }

    pub fn to_f64(&self) -> f64 {
        self.to_string().parse().unwrap_or(0.0)
    }

    /// How GnuCOBOL stores floating point.
    pub fn to_f64_toward_zero(&self) -> f64 {
        let nearest = self.to_f64();
        if Self::from_f64_exactly(nearest).abs() > self.abs() { f64::from_bits(nearest.to_bits() - 1) } else { nearest }
    }

    #[inline]
    pub fn scale(&self) -> i32 {
        self.scale
    }

    /// Absent when it needs more than 128 bits.
    #[inline]
    pub fn mantissa(&self) -> Option<i128> {
        match self.mantissa {
            Mantissa::Small(small) => Some(small),
            Mantissa::Big(_) => None,
        }
    }

    fn big_at(&self, scale: i32) -> BigInt {
        let mantissa = match &self.mantissa {
            Mantissa::Small(small) => BigInt::from(*small),
            Mantissa::Big(big) => (**big).clone(),
        };
        if scale == self.scale { mantissa } else { mantissa * big_power(scale - self.scale) }
    }

    /// The mantissa at a scale that is not below the present one.
    #[inline]
    fn small_at(&self, scale: i32) -> Option<i128> {
        let mantissa = self.mantissa()?;
        if scale == self.scale { Some(mantissa) } else { product(mantissa, power_of_ten(scale - self.scale)?) }
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        self.mantissa() == Some(0)
    }

    #[inline]
    pub fn is_negative(&self) -> bool {
        match &self.mantissa {
            Mantissa::Small(small) => *small < 0,
            Mantissa::Big(big) => big.is_negative(),
        }
    }

    #[inline]
    pub fn add(&self, other: &Self) -> Self {
        let scale = self.scale.max(other.scale);
        match self.small_at(scale).zip(other.small_at(scale)).and_then(|(left, right)| left.checked_add(right)) {
            Some(sum) => Self::new(sum, scale),
            None => self.big_sum(other, scale),
        }
    }

    #[cold]
    fn big_sum(&self, other: &Self, scale: i32) -> Self {
        Self::from_big(self.big_at(scale) + other.big_at(scale), scale)
    }

    #[cold]
    fn big_order(&self, other: &Self, scale: i32) -> Ordering {
        self.big_at(scale).cmp(&other.big_at(scale))
    }

    #[inline]
    pub fn negated(&self) -> Self {
        match self.mantissa().and_then(i128::checked_neg) {
            Some(negated) => Self::new(negated, self.scale),
            None => Self::from_big(-self.big_at(self.scale), self.scale),
        }
    }

    pub fn abs(&self) -> Self {
        if self.is_negative() { self.negated() } else { self.clone() }
    }

    #[inline]
    pub fn subtract(&self, other: &Self) -> Self {
        self.add(&other.negated())
    }

    #[inline]
    pub fn multiply(&self, other: &Self) -> Self {
        let scale = self.scale + other.scale;
        match self.mantissa().zip(other.mantissa()).and_then(|(left, right)| product(left, right)) {
            Some(product) => Self::new(product, scale),
            None => Self::from_big(self.big_at(self.scale) * other.big_at(other.scale), scale),
        }
    }

    /// Absent when the divisor is zero.
    pub fn divide(&self, divisor: &Self) -> Option<Self> {
        if divisor.is_zero() {
            return None;
        }
        // Most quotients end within a few decimals, and so need no big numbers.
        const FEW: i32 = 6;
        if let Some((widened, small)) = self.small_at(self.scale + FEW).zip(divisor.mantissa())
            && widened.checked_rem(small) == Some(0)
        {
            return Some(Self::new(widened / small, self.scale + FEW - divisor.scale));
        }
        self.divide_to(divisor, (self.scale - divisor.scale).max(0) + QUOTIENT_DECIMALS)
    }

    /// The quotient, cut after so many decimals.
    pub fn divide_to(&self, divisor: &Self, scale: i32) -> Option<Self> {
        let dividend_scale = (scale + divisor.scale).max(self.scale);
        let quotient = self.big_at(dividend_scale).checked_div(&divisor.big_at(divisor.scale))?;
        Some(Self::from_big(quotient, dividend_scale - divisor.scale).round(scale, Rounding::Truncate))
    }

    /// Absent when it is not defined, or absurdly large.
    pub fn power(&self, exponent: &Self) -> Option<Self> {
        if !exponent.fits_scale(0) {
            let approximate = self.to_f64().powf(exponent.to_f64());
            return approximate.is_finite().then(|| format!("{approximate:.14e}").parse().ok().map(Self::from_f64))?;
        }
        let times = u32::try_from(exponent.to_integer().unsigned_abs()).ok()?;
        let base = self.normalized();
        let mantissa = base.big_at(base.scale);
        if (mantissa.bits() + u64::from(base.scale.unsigned_abs())) * u64::from(times) > MAX_POWER_BITS {
            return None;
        }
        let power = Self::from_big(mantissa.pow(times), base.scale * times as i32);
        if exponent.is_negative() { Self::new(1, 0).divide(&power) } else { Some(power) }
    }

    /// Absent when negative.
    pub fn square_root(&self) -> Option<Self> {
        let scale = self.scale.max(QUOTIENT_DECIMALS);
        (!self.is_negative()).then(|| Self::from_big(self.big_at(2 * scale).sqrt(), scale).normalized())
    }

    /// Without zeros at the end of the decimals.
    pub fn normalized(&self) -> Self {
        let scale = (0..self.scale).find(|&scale| self.fits_scale(scale));
        scale.map_or_else(|| self.clone(), |scale| self.round(scale, Rounding::Truncate))
    }

    pub fn fits_scale(&self, scale: i32) -> bool {
        scale >= self.scale || self.cut(scale).1.is_none()
    }

    /// The value cut to a smaller scale and, if anything was lost, how that compares with half a unit.
    pub fn cut(&self, scale: i32) -> (Self, Option<Ordering>) {
        if scale >= self.scale {
            let widened = self.small_at(scale).map(|mantissa| Self::new(mantissa, scale));
            return (widened.unwrap_or_else(|| Self::from_big(self.big_at(scale), scale)), None);
        }
        if let Some((mantissa, unit)) = self.mantissa().zip(power_of_ten(self.scale - scale)) {
            let kept = match (i64::try_from(mantissa), i64::try_from(unit)) {
                (Ok(mantissa), Ok(unit)) => i128::from(mantissa / unit),
                _ => mantissa / unit,
            };
            let lost = (mantissa - kept * unit).abs();
            return (Self::new(kept, scale), (lost != 0).then(|| lost.cmp(&(unit / 2))));
        }
        let (mantissa, unit) = (self.big_at(self.scale), big_power(self.scale - scale));
        let kept = &mantissa / &unit;
        let lost = (mantissa - &kept * &unit).abs();
        (Self::from_big(kept, scale), (!lost.is_zero()).then(|| (lost * 2u8).cmp(&unit)))
    }

    #[inline]
    pub fn round(&self, scale: i32, rounding: Rounding) -> Self {
        if scale == self.scale {
            return self.clone();
        }
        let (kept, lost) = self.cut(scale);
        let Some(lost) = lost else { return kept };
        let negative = self.is_negative();
        let away = match rounding {
            Rounding::Truncate => false,
            Rounding::HalfAwayFromZero => lost.is_ge(),
            Rounding::HalfEven => lost.is_gt() || lost.is_eq() && kept.low_digits(1) % 2 == 1,
            Rounding::HalfTowardZero => lost.is_gt(),
            Rounding::HalfCeiling => lost.is_gt() || lost.is_eq() && !negative,
            Rounding::Floor => negative,
            Rounding::AwayFromZero => true,
        };
        if away { kept.add(&Self::new(if negative { -1 } else { 1 }, scale)) } else { kept }
    }

    /// The last digits of the mantissa, at most 38, without its sign.
    #[inline]
    pub fn low_digits(&self, count: usize) -> i128 {
        let limit = POWERS[count.min(POWERS.len() - 1)];
        match &self.mantissa {
            Mantissa::Small(small) if small.unsigned_abs() < limit.unsigned_abs() => small.abs(),
            Mantissa::Small(small) => (small % limit).abs(),
            Mantissa::Big(big) => (&**big % limit).to_i128().unwrap_or(0).abs(),
        }
    }

    /// The whole part, or the nearest that 64 bits hold.
    #[inline]
    pub fn to_integer(&self) -> i64 {
        let whole = self.round(0, Rounding::Truncate).mantissa().and_then(|whole| i64::try_from(whole).ok());
        whole.unwrap_or(if self.is_negative() { i64::MIN } else { i64::MAX })
    }
}

/// Factors of 64 bits need no check, which costs more than the product.
#[inline]
fn product(left: i128, right: i128) -> Option<i128> {
    match (i64::try_from(left), i64::try_from(right)) {
        (Ok(left), Ok(right)) => Some(i128::from(left) * i128::from(right)),
        _ => left.checked_mul(right),
    }
}

fn big_power(exponent: i32) -> BigInt {
    power_of_ten(exponent).map_or_else(|| BigInt::from(10).pow(exponent.unsigned_abs()), BigInt::from)
}

impl From<i64> for Decimal {
    fn from(value: i64) -> Self {
        Self::new(value.into(), 0)
    }
}

impl Ord for Decimal {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        match self.small_at(scale).zip(other.small_at(scale)) {
            Some((left, right)) => left.cmp(&right),
            None => self.big_order(other, scale),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl FromStr for Decimal {
    type Err = String;

    /// Digits with an optional sign and decimal point.
    fn from_str(text: &str) -> Result<Self, String> {
        let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
        let digits = format!("{whole}{decimals}");
        let is_plain = !digits.contains('_') && decimals.bytes().all(|byte| byte.is_ascii_digit());
        let mantissa = digits.parse().ok().filter(|_| is_plain).ok_or_else(|| format!("`{text}` is not a number"))?;
        Ok(Self::from_big(mantissa, decimals.len() as i32))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = self.scale.max(0) as usize;
        let digits = format!("{:0width$}", self.big_at(decimals as i32).magnitude(), width = decimals + 1);
        let (whole, fraction) = digits.split_at(digits.len() - decimals);
        let sign = if self.is_negative() { "-" } else { "" };
        write!(f, "{sign}{whole}{}{fraction}", if decimals > 0 { "." } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    fn number(text: &str) -> Decimal {
        text.parse().unwrap()
    }

    #[test]
    fn ties_follow_the_rounding_mode() {
        use Rounding::*;
        let rounded = |text, mode| number(text).round(2, mode).to_string();
        assert_eq!([HalfAwayFromZero, HalfEven, Truncate].map(|mode| rounded("2.665", mode)), ["2.67", "2.66", "2.66"]);
        assert_eq!(
            [HalfAwayFromZero, HalfCeiling, Floor].map(|mode| rounded("-2.675", mode)),
            ["-2.68", "-2.67", "-2.68"]
        );
    }

    #[test]
    fn a_quotient_keeps_38_decimals() {
        let third = number("2").divide(&number("3")).unwrap();
        assert_eq!(number("300").multiply(&third).round(2, Rounding::Truncate).to_string(), "199.99");
        assert_eq!(number("1").divide(&Decimal::ZERO), None);
    }

    #[test]
    fn small_mantissas_agree_with_big_ones() {
        let mut random = rand_pcg::Pcg64::seed_from_u64(1);
        let mut pick =
            || Decimal::new(random.random::<i128>() >> random.random_range(0..127), random.random_range(-3..20));
        let widened = |value: &Decimal| value.round(80, Rounding::Truncate);
        for _ in 0..2000 {
            let (left, right) = (pick(), pick());
            assert_eq!(left.subtract(&right), widened(&left).subtract(&widened(&right)));
            assert_eq!(left.multiply(&right), widened(&left).multiply(&widened(&right)));
            assert_eq!(left.cmp(&right), widened(&left).cmp(&widened(&right)));
            assert_eq!(left.round(2, Rounding::HalfEven), widened(&left).round(2, Rounding::HalfEven));
        }
    }
}
