import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamborn import BornClassifier
from streamborn.features.featurizer import Chunk
from streamborn.features.mappings import bags_of_mappings, spell, unspell
from streamborn.features.vocabulary import Vocabulary

features = st.recursive(st.text() | st.integers(), lambda parts: st.tuples(parts, parts))


@given(features)
def test_features_come_back_from_their_spelling(feature):
    assert unspell(spell(feature)) == feature


@given(st.lists(st.tuples(features, st.booleans()), unique_by=lambda pair: pair[0]))
def test_exports_the_wanted_words(pairs):
    spellings = [spell(feature) for feature, _ in pairs]
    octets = np.frombuffer(b"".join(spellings), np.uint8)
    vocabulary = Vocabulary(octets, np.array(list(map(len, spellings)), np.uint32))
    octets, lengths = vocabulary.export(np.array([wanted for _, wanted in pairs], bool))
    kept = [spell(feature) for feature, wanted in pairs if wanted]
    assert (octets.tobytes(), lengths.tolist()) == (b"".join(kept), list(map(len, kept)))


def test_words_with_one_hash_stay_apart():
    def colliding(*words):
        bags = bags_of_mappings([dict.fromkeys(words, 1)])
        bags.terms["hash"] = 7
        return Chunk(bags, use_idf=False)

    engine = BornClassifier()._learner.engine
    engine.learn_one(colliding("a", "long enough for limbs"), 0, 1.0)
    engine.learn_one(colliding("b", "long enough for limbs!"), 1, 1.0)
    assert engine.predict_one(colliding("long enough for limbs!")) == 1
    assert [word for word, _ in engine.top_words(0, 9)] == [b"a", b"long enough for limbs"]
