//! What matplotlib and pillow do in the guest.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use pysolate::Package::Matplotlib;
use pysolate::{Config, Engine, Runtime, Status};

use super::{prints_as_on_a_desktop, set_up};
use crate::cli::support::run;

/// Each picture's width and height.
fn shown(source: &str) -> Vec<[u32; 2]> {
    set_up(Matplotlib);
    let result = run(source, "--json --timeout 5m").fails(0, &[]).json();
    let size = |output: &serde_json::Value| {
        let png = BASE64_STANDARD.decode(output["image/png"].as_str().unwrap()).unwrap();
        [16, 20].map(|at| u32::from_be_bytes(png[at..at + 4].try_into().unwrap()))
    };
    result["outputs"].as_array().into_iter().flatten().map(size).collect()
}

#[test]
#[ignore = "builds matplotlib"]
fn a_varied_program_gives_a_desktops_results() {
    set_up(Matplotlib);
    prints_as_on_a_desktop("matplotlib_varied.py", "");
}

#[test]
#[ignore = "builds matplotlib"]
fn each_figure_is_shown_once_and_in_order() {
    let draw = "import matplotlib.pyplot as plt\ndef draw(size): plt.figure(figsize=size).add_subplot().plot([1])\n";
    assert!(shown(&format!("{draw}draw((6, 2))")).is_empty());
    let sizes =
        shown(&format!("{draw}draw((6, 2))\ndraw((2, 6))\nplt.show()\nplt.show()\ndraw((6, 2))\ndisplay(plt.gcf())"));
    assert_eq!(sizes.iter().map(|[width, height]| width > height).collect::<Vec<_>>(), [true, false, true]);
    assert_eq!(shown("import pandas\ndisplay(pandas.Series([1, 2]).plot().figure)").len(), 1);
    assert_eq!(shown("from PIL import Image\nImage.new('L', (7, 5)).show()"), [[7, 5]]);
}

#[test]
#[ignore = "builds matplotlib"]
fn a_program_that_chooses_agg_still_shows_its_figures() {
    assert_eq!(shown("import matplotlib\nmatplotlib.use('Agg')\nfrom pylab import *\nplot([1])\nshow()").len(), 1);
}

#[test]
#[ignore = "builds matplotlib"]
fn saving_after_show_saves_what_was_shown() {
    let source = "import matplotlib.pyplot as plt\nplt.figure(figsize=(2, 1))\nplt.show()\nplt.savefig('a.png')";
    assert_eq!(shown(&format!("{source}\ndisplay(open('a.png', 'rb').read())"))[1], [200, 100]);
}

#[tokio::test]
#[ignore = "builds matplotlib"]
async fn a_figure_lasts_from_one_cell_to_the_next() {
    set_up(Matplotlib);
    let runtime = Runtime::new(&Engine::builder().max_guests(4).build().unwrap(), Config::default()).unwrap();
    let session = runtime.session();
    for (cell, pictures) in [("import matplotlib.pyplot as plt\nplt.plot([1])", 0), ("plt.title('é')\nplt.show()", 1)]
    {
        let result = session.run(cell).await.unwrap();
        assert_eq!((result.status, result.outputs.len()), (Status::Ok, pictures), "{:?}", result.error);
    }
}
