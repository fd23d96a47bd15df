//! The English words whose forms no stemmer can bring together.

use std::collections::HashMap;
use std::sync::LazyLock;

/// Each word, then its other forms. One that is as often another word, such as "left", is not here.
const FORMS: &str = "analysis analyses, become became, begin began begun, break broke broken, \
    bring brought, build built, buy bought, catch caught, child children, choose chose chosen, \
    come came, criterion criteria, deal dealt, dig dug, draw drew drawn, drink drank drunk, \
    drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, \
    find found, fly flew flown, foot feet, forget forgot forgotten, freeze froze frozen, \
    get got gotten, give gave given, go goes went gone, grow grew grown, hang hung, hear heard, \
    hide hid hidden, hold held, index indices, keep kept, know knew known, lead led, learn learnt, \
    lend lent, lose lost, make made, man men, matrix matrices, mean meant, meet met, mouse mice, \
    override overrode overridden, pay paid, person people, rebuild rebuilt, rewrite rewrote rewritten, \
    ride rode ridden, run ran, say said, see saw seen, seek sought, sell sold, send sent, \
    shake shook shaken, shoot shot, show shown, sing sang sung, sit sat, sleep slept, \
    speak spoke spoken, spend spent, stand stood, steal stole stolen, swim swam swum, \
    take took taken, teach taught, tell told, think thought, throw threw thrown, tooth teeth, \
    understand understood, vertex vertices, wake woke woken, wear wore worn, win won, woman women, \
    write wrote written";

/// The word that the lower-case `form` is a form of, or else itself.
pub fn base(form: &str) -> &str {
    static BASES: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let families = FORMS.split(", ").filter_map(|family| family.split_once(' '));
        families.flat_map(|(base, forms)| forms.split(' ').map(move |form| (form, base))).collect()
    });
    BASES.get(form).unwrap_or(&form)
}
