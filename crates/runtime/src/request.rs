//! What a caller asks of a model, and what comes back.

use std::fmt;
use std::ops::Index;

use tract_nnef::internal::*;
use tract_random::kernels::keys::bytes_hash;
use tract_random_engine::controls::Condition;

use crate::profile::Profile;

/// The seed of a request or a session, made by `into()` from a `u64` or from several.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Seed {
    /// One seed for all the noise.
    One(u64),
    /// A seed for each row of the batch, which gets the noise that it would get alone.
    Rows(Vec<u64>),
}

macro_rules! one_or_rows {
    ($name:ident) => {
        impl From<u64> for $name {
            fn from(one: u64) -> Self {
                $name::One(one)
            }
        }

        impl From<Vec<u64>> for $name {
            fn from(rows: Vec<u64>) -> Self {
                $name::Rows(rows)
            }
        }

        impl From<&[u64]> for $name {
            fn from(rows: &[u64]) -> Self {
                $name::Rows(rows.into())
            }
        }

        impl<const N: usize> From<[u64; N]> for $name {
            fn from(rows: [u64; N]) -> Self {
                $name::Rows(rows.into())
            }
        }
    };
}

/// The step of a seeded request, made by `into()` from a `u64` or from several. It is below 2^32.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// One step for all rows.
    One(u64),
    /// A step for each row, which needs a seed for each.
    Rows(Vec<u64>),
}

one_or_rows!(Seed);
one_or_rows!(Step);

impl Step {
    /// Its numbers, if they fit the seed.
    pub(crate) fn checked(&self, seed: Option<&Seed>) -> TractResult<&[u64]> {
        let steps = match (self, seed.context("a step needs a seed")?) {
            (Step::One(step), _) => std::slice::from_ref(step),
            (Step::Rows(steps), Seed::Rows(seeds)) if steps.len() == seeds.len() => steps,
            (Step::Rows(steps), _) => {
                bail!("a list of {} steps needs a list of as many seeds", steps.len())
            }
        };
        match steps.iter().find(|&&step| step > u32::MAX.into()) {
            Some(step) => bail!("a step must be below 2^32, not {step}"),
            None => Ok(steps),
        }
    }
}

pub(crate) type Named = Vec<(String, Arc<Tensor>)>;

/// The inputs of one run, and how it gets its noise. A clone shares the tensors.
#[derive(Clone, Default)]
#[must_use]
pub struct Request {
    pub(crate) inputs: Named,
    pub(crate) makes_up_inputs: bool,
    pub(crate) seed: Option<Seed>,
    pub(crate) step: Option<Step>,
    pub(crate) is_noiseless: bool,
    pub(crate) injected: Option<Named>,
    pub(crate) allows_missing_noise: bool,
    pub(crate) captures: bool,
    pub(crate) stop: Option<Condition>,
    pub(crate) profile: Option<Profile>,
}

impl Request {
    /// A request without inputs or a seed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives an input, as a tensor or an `ndarray` array, in place of any earlier one of that name.
    /// Another numeric type is converted: floats may round, and no integer may change.
    pub fn input(mut self, name: impl Into<String>, tensor: impl IntoArcTensor) -> Self {
        self.inputs.push((name.into(), tensor.into_arc_tensor()));
        self
    }

    /// Gives the request a seed of its own, which wins over the nodes' seeds. If the model takes its
    /// seed as an input, this fills that input.
    pub fn seed(self, seed: impl Into<Seed>) -> Self {
        Request { seed: Some(seed.into()), ..self }
    }

    /// Makes a seeded request one step of a loop, with noise of its own. Step 0 is the request without a step.
    ///
    /// A node that draws once in a run gives what it gives in run `step` of a session with that seed. With a step for
    /// each row, a row has the same noise whichever batch it is in, and whenever it joined.
    pub fn step(self, step: impl Into<Step>) -> Self {
        Request { step: Some(step.into()), ..self }
    }

    /// With `false`, the run has no noise, and does not count as a draw.
    ///
    /// A continuous draw then gives its mean, or its median where it has no finite mean. A discrete one
    /// gives its likeliest value, and the lowest of several. A permutation is the identity, and Dropout
    /// acts as in inference.
    pub fn noise(self, has_noise: bool) -> Self {
        Request { is_noiseless: !has_noise, ..self }
    }

    /// Keeps what each random node gives, for [`Outputs::noise`].
    pub fn capture_noise(self, capture: bool) -> Self {
        Request { captures: capture, ..self }
    }

    /// Uses these tensors, keyed as in [`Outputs::noise`], in place of the draws.
    pub fn inject_noise<K: Into<String>, T: IntoArcTensor>(
        self,
        noise: impl IntoIterator<Item = (K, T)>,
    ) -> Self {
        let named = noise.into_iter().map(|(key, tensor)| (key.into(), tensor.into_arc_tensor()));
        Request { injected: Some(named.collect()), ..self }
    }

    /// Lets the streams that the injected noise lacks draw as usual. By default they are an error.
    pub fn allow_missing_noise(self, allow: bool) -> Self {
        Request { allows_missing_noise: allow, ..self }
    }

    /// Adds the time of each node to a profile, also in the bodies of If, Loop and Scan.
    pub fn profile(self, profile: &Profile) -> Self {
        Request { profile: Some(profile.clone()), ..self }
    }

    /// Ends the run with [`Stopped`](crate::ErrorKind::Stopped) once `condition` is true. It is asked
    /// on the calling thread, before each node, also in a body, and while the request waits for its turn in a
    /// session. So it should be quick.
    pub fn stop_when(self, condition: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Request { stop: Some(Arc::new(condition)), ..self }
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Request");
        fields
            .field("inputs", &self.inputs)
            .field("seed", &self.seed)
            .field("step", &self.step)
            .finish_non_exhaustive()
    }
}

/// The answer to a request. Index it by an output's name, or iterate over the tensors in order.
#[derive(Debug, Clone, PartialEq)]
pub struct Outputs {
    pub(crate) names: Arc<[String]>,
    pub(crate) tensors: Vec<Arc<Tensor>>,
    pub(crate) noise: Named,
    pub(crate) unused_noise: Vec<(String, usize)>,
}

impl Outputs {
    /// The output of this name.
    pub fn get(&self, name: &str) -> Option<&Tensor> {
        Some(&self.tensors[self.names.iter().position(|own| own == name)?])
    }

    /// The captured noise, keyed by `STREAM`, or in a Loop or a Scan by `STREAM#0`, `STREAM#1`...
    pub fn noise(&self) -> &[(String, Arc<Tensor>)] {
        &self.noise
    }

    /// The 64-bit FNV-1a hash of the captured noise's bytes, in the order of [`noise`](Self::noise).
    pub fn noise_checksum(&self) -> u64 {
        let bytes = self.noise.iter().flat_map(|(_, tensor)| tensor.as_bytes());
        bytes_hash(bytes.copied())
    }

    /// The streams that did not use all their injected tensors, and how many each left.
    pub fn unused_noise(&self) -> &[(String, usize)] {
        &self.unused_noise
    }
}

/// It panics if the model has no such output.
impl Index<&str> for Outputs {
    type Output = Tensor;

    fn index(&self, name: &str) -> &Tensor {
        self.get(name).unwrap_or_else(|| panic!("no output {name:?}: there are {:?}", self.names))
    }
}

impl IntoIterator for Outputs {
    type Item = Arc<Tensor>;
    type IntoIter = std::vec::IntoIter<Arc<Tensor>>;

    fn into_iter(self) -> Self::IntoIter {
        self.tensors.into_iter()
    }
}
