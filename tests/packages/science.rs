//! What scipy, scikit-learn and statsmodels do in the guest.

use std::collections::HashSet;

use pysolate::Package::Statsmodels;
use pysolate::{Config, Engine, Runtime, Status};

use super::{prints_as_on_a_desktop, set_up};
use crate::cli::support::run;

#[test]
#[ignore = "builds the scientific stack"]
fn varied_programs_give_a_desktops_results() {
    set_up(Statsmodels);
    prints_as_on_a_desktop("scipy_varied.py", "");
    prints_as_on_a_desktop("models_varied.py", "");
}

#[test]
#[ignore = "builds the scientific stack"]
fn each_run_draws_new_numbers_unless_it_seeds_them() {
    set_up(Statsmodels);
    let draws =
        |source: &str| (0..3).map(|_| run(source, "").fails(0, &[]).stdout.clone()).collect::<HashSet<_>>().len();
    for source in [
        "from scipy.stats import norm\nprint(norm.rvs())",
        "from sklearn.utils import shuffle\nprint(shuffle(range(99)))",
        "from statsmodels.tsa.arima_process import arma_generate_sample as draw\nprint(draw([1], [1], 1))",
    ] {
        assert_eq!(draws(source), 3, "{source}");
        assert_eq!(draws(&format!("import numpy\nnumpy.random.seed(1)\n{source}")), 1, "{source}");
    }
}

#[tokio::test]
#[ignore = "builds the scientific stack"]
async fn forks_of_a_session_share_its_model_and_draw_their_own_numbers() {
    set_up(Statsmodels);
    let runtime = Runtime::new(&Engine::builder().max_guests(4).build().unwrap(), Config::default()).unwrap();
    let session = runtime.session();
    let first = "from scipy import stats\nfrom sklearn.svm import SVC\nmodel = SVC().fit([[0], [1]], [3, 7])";
    assert_eq!(session.run(first).await.unwrap().status, Status::Ok);
    let mut draws = Vec::new();
    for fork in [session.fork(), session.fork()] {
        assert_eq!(fork.run("model.predict([[1]])[0]").await.unwrap().value, 7.into());
        draws.push(fork.run("stats.norm.rvs()").await.unwrap().value);
    }
    assert_ne!(draws[0], draws[1]);
}
