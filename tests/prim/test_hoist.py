from graphweld.prim.hoist import prepared_values
from graphweld.prim.parser import parse_program


def hoisted(text):
    return [node.op.name for node in prepared_values(parse_program(text))]


def test_the_last_step_of_work_on_weights_alone_is_hoisted():
    assert hoisted("""
        func(%x: f32[2,3], %w: weight f32[4,3]):
          %0 = exp %w
          %1 = transpose %0 perm=[1,0]
          %2 = dot %x, %1
          return %2
    """) == ["transpose"]


def test_bare_weights_and_work_on_feeds_or_symbolic_sizes_are_not_hoisted():
    assert not hoisted("""
        func[n](%x: f32[3], %w: weight f32[3], %v: weight f32[]):
          %0 = mul %x, %w
          %1 = reshape %w shape=[1,3]
          %2 = pad %w, %v padding=[[0,n]]
          %3 = const i32[] [n]
          %4 = convert %3 dtype=f32
          %5 = mul %4, %v
          return %0, %1, %2, %5, %w
    """)


def test_a_broadcast_is_not_hoisted_but_the_work_behind_it_is():
    assert hoisted("""
        func(%x: f32[500,3], %w: weight f32[3]):
          %0 = sqrt %w
          %1 = reshape %0 shape=[1,3]
          %2 = broadcast %1 shape=[500,3]
          %3 = neg %2
          %4 = add %x, %3
          return %4
    """) == ["sqrt"]


def test_iota_and_windows_are_not_hoisted():
    assert not hoisted("""
        func(%w: weight f32[1,500,3]):
          %0 = iota dtype=i32 shape=[500]
          %1 = neg %0
          %2 = windows %w dilations=[1] sizes=[9] strides=[1]
          return %1, %2
    """)


def test_a_check_of_weights_is_not_hoisted_but_its_condition_is():
    assert hoisted("""
        func(%w: weight f32[3]):
          %0 = eq %w, %w
          check %0, %w message="found {}"
          return %w
    """) == ["eq"]
