use tract_nnef::internal::*;

/// Gives the number of runs that the session has made. With a seed input, it tells the random
/// nodes in a body, which cannot see where a run begins, when to start over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct RunCounter;

impl Op for RunCounter {
    fn name(&self) -> StaticName {
        "RunCounter".into()
    }

    op_as_typed_op!();
}

impl EvalOp for RunCounter {
    not_out_of_plan!();

    fn state(&self, _: &EvalContext) -> TractResult<Option<Box<dyn OpState>>> {
        Ok(Some(Box::new(Runs(0))))
    }
}

impl TypedOp for RunCounter {
    fn output_facts(&self, _: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(tvec![i64::scalar_fact()])
    }

    as_op!();
}

#[derive(Debug, Clone)]
struct Runs(i64);

impl OpState for Runs {
    fn eval(&mut self, _: &EvalContext, _: &dyn Op, _: TVec<TValue>) -> TractResult<TVec<TValue>> {
        self.0 += 1;
        Ok(tvec![tensor0(self.0).into_tvalue()])
    }

    fn reset_lanes(&mut self, _: &[LaneId]) -> TractResult<()> {
        Ok(())
    }
}
