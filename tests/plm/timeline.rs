//! The timeline shows each kind of work, and none of the program's text becomes markup.

use super::shop::agreed;

#[tokio::test(start_paused = true)]
async fn hostile_text_is_escaped_everywhere() {
    let source = "paid('\"><script>1</script>')  # </td><img src=x>\nraise type('<svg>', (Exception,), {})('<iframe>')";
    let page = agreed(source).await.0.timeline("</title><object>", source.as_bytes());
    for tag in ["script", "img", "svg", "iframe", "object"] {
        assert!(!page.contains(&format!("<{tag}")) && page.contains(&format!("&#60;{tag}")), "{tag} in {page}");
    }
    assert!(!page.contains("\"&#62;&#60;script"), "a quote ends an attribute: {page}");
}

#[tokio::test(start_paused = true)]
async fn each_bar_is_beside_its_line() {
    let source = "a = work('a')\nif a['n'] > 1:\n    work('never')\ncurrent('b')";
    let page = agreed(source).await.0.timeline("main.py", source.as_bytes());
    let rows = page.lines().filter(|row| row.starts_with("<tr><td class=\"number\">"));
    let bars = |row: &str| ["early", "waste", "direct", "wait"].map(|it| row.contains(&format!("<i class=\"{it}\"")));
    let expected = [[true, false, false, true], [false; 4], [false, true, false, false], [false, false, true, true]];
    assert_eq!(rows.map(bars).collect::<Vec<_>>(), expected);
}
