// PASSES: lower-lists

!map = tensor<!tf_type.variant>
!i = tensor<i32>

// CHECK-LABEL: func @a_loop_over_a_map_is_left_alone
// CHECK-NEXT: "tf.EmptyTensorMap"
// CHECK-NEXT: "tf.While"{{.*}}body = @insert, cond = @is_early{{.*}} : (tensor<i32>, tensor<i32>, tensor<i32>, tensor<!tf_type.variant>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<{{(\*x)?}}!tf_type.variant>)
func.func @a_loop_over_a_map_is_left_alone(%a: !i, %b: !i, %limit: !i) -> !map {
  %empty = "tf.EmptyTensorMap"() : () -> !map
  %0:4 = "tf.While"(%a, %b, %limit, %empty) {cond = @is_early, body = @insert, is_stateless = true} : (!i, !i, !i, !map) -> (!i, !i, !i, !map)
  return %0#3 : !map
}

// CHECK-LABEL: func private @is_early(%arg0: tensor<i32>, %arg1: tensor<i32>, %arg2: tensor<i32>, %arg3: tensor<!tf_type.variant>) -> tensor<i1>
// CHECK-NEXT: "tf.Less"(%arg1, %arg2)
func.func private @is_early(%a: !i, %b: !i, %limit: !i, %map: !map) -> tensor<i1> {
  %0 = "tf.Less"(%b, %limit) : (!i, !i) -> tensor<i1>
  return %0 : tensor<i1>
}

// CHECK-LABEL: func private @insert(%arg0: tensor<i32>, %arg1: tensor<i32>, %arg2: tensor<i32>, %arg3: tensor<!tf_type.variant>) -> (tensor<i32>, tensor<i32>, tensor<i32>, tensor<!tf_type.variant>)
// CHECK-NEXT: "tf.Const"
// CHECK-NEXT: "tf.AddV2"(%arg0,
// CHECK-NEXT: "tf.AddV2"(%arg1,
// CHECK-NEXT: "tf.TensorMapInsert"(%arg3, %arg1, %arg0)
// CHECK-NEXT: return
func.func private @insert(%a: !i, %b: !i, %limit: !i, %map: !map) -> (!i, !i, !i, !map) {
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> !i
  %0 = "tf.AddV2"(%a, %one) : (!i, !i) -> !i
  %1 = "tf.AddV2"(%b, %one) : (!i, !i) -> !i
  %2 = "tf.TensorMapInsert"(%map, %b, %a) : (!map, !i, !i) -> !map
  return %0, %1, %limit, %2 : !i, !i, !i, !map
}

// -----
// PASSES: lower-lists

!list = tensor<!tf_type.variant<tensor<3xf32>>>
!i = tensor<i32>

// CHECK-LABEL: func @a_carried_list_is_dense
// CHECK: %[[ZERO:.*]] = "tf.Const"() <{value = dense<0.000000e+00> : tensor<f32>}>
// CHECK: %[[ZEROS:.*]] = "tf.Fill"(%{{.*}}, %[[ZERO]]) {{.*}} -> tensor<2x3xf32>
// CHECK: "tf.While"(%arg0, %[[ZEROS]], %arg1) {{.*}} : (tensor<i32>, tensor<2x3xf32>, tensor<3xf32>) -> (tensor<i32>, tensor<2x3xf32>, tensor<3xf32>)
// CHECK-NOT: TensorList
func.func @a_carried_list_is_dense(%start: !i, %item: tensor<3xf32>) -> tensor<2x3xf32> {
  %shape = "tf.Const"() {value = dense<3> : tensor<1xi32>} : () -> tensor<1xi32>
  %two = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> !i
  %list = "tf.TensorListReserve"(%shape, %two) : (tensor<1xi32>, !i) -> !list
  %0:3 = "tf.While"(%start, %list, %item) {cond = @is_early, body = @set, is_stateless = true} : (!i, !list, tensor<3xf32>) -> (!i, !list, tensor<3xf32>)
  %1 = "tf.TensorListStack"(%0#1, %shape) {num_elements = 2} : (!list, tensor<1xi32>) -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}

// CHECK-LABEL: func private @is_early(%arg0: tensor<i32>, %arg1: tensor<2x3xf32>, %arg2: tensor<3xf32>)
func.func private @is_early(%i: !i, %list: !list, %item: tensor<3xf32>) -> tensor<i1> {
  %two = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> !i
  %0 = "tf.Less"(%i, %two) : (!i, !i) -> tensor<i1>
  return %0 : tensor<i1>
}

// CHECK-LABEL: func private @set(%arg0: tensor<i32>, %arg1: tensor<2x3xf32>, %arg2: tensor<3xf32>)
// CHECK: %[[PREFIX:[0-9]+]], %{{[0-9]+}}, %[[SUFFIX:[0-9]+]] = "tf.SplitV"(%arg1,
// CHECK: %[[ROW:.*]] = "tf.ExpandDims"(%arg2,
// CHECK: "tf.ConcatV2"(%[[PREFIX]], %[[ROW]], %[[SUFFIX]],
func.func private @set(%i: !i, %list: !list, %item: tensor<3xf32>) -> (!i, !list, tensor<3xf32>) {
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> !i
  %0 = "tf.AddV2"(%i, %one) : (!i, !i) -> !i
  %1 = "tf.TensorListSetItem"(%list, %i, %item) : (!list, !i, tensor<3xf32>) -> !list
  return %0, %1, %item : !i, !list, tensor<3xf32>
}

// -----
// PASSES: lower-lists,fold

!list = tensor<!tf_type.variant<tensor<*xi32>>>
!i = tensor<i32>

// CHECK-LABEL: func @the_element_shape_comes_from_an_item
// CHECK-DAG: %[[STACK:.*]] = "tf.Const"() <{value = dense<{{\[\[}}0, 0], [7, 8], [0, 0], [7, 8]]> : tensor<4x2xi32>}>
// CHECK-DAG: %[[ITEM:.*]] = "tf.Const"() <{value = dense<[7, 8]> : tensor<2xi32>}>
// CHECK-DAG: %[[LENGTH:.*]] = "tf.Const"() <{value = dense<4> : tensor<i32>}>
// CHECK: return %[[STACK]], %[[ITEM]], %[[LENGTH]]
func.func @the_element_shape_comes_from_an_item() -> (tensor<*xi32>, tensor<*xi32>, !i) {
  %unknown = arith.constant dense<-1> : !i
  %one = arith.constant dense<1> : !i
  %two = arith.constant dense<2> : !i
  %three = arith.constant dense<3> : !i
  %item = arith.constant dense<[7, 8]> : tensor<2xi32>
  %0 = "tf.TensorListReserve"(%unknown, %two) : (!i, !i) -> !list
  %1 = "tf.TensorListSetItem"(%0, %one, %item) : (!list, !i, tensor<2xi32>) -> !list
  %2 = "tf.TensorListResize"(%1, %three) : (!list, !i) -> !list
  %3 = "tf.TensorListPushBack"(%2, %item) : (!list, tensor<2xi32>) -> !list
  %stack = "tf.TensorListStack"(%3, %unknown) : (!list, !i) -> tensor<*xi32>
  %got = "tf.TensorListGetItem"(%3, %one, %unknown) : (!list, !i, !i) -> tensor<*xi32>
  %length = "tf.TensorListLength"(%3) : (!list) -> !i
  return %stack, %got, %length : tensor<*xi32>, tensor<*xi32>, !i
}

// -----
// PASSES: lower-lists

!list = tensor<!tf_type.variant<tensor<3xf32>>>

// CHECK-LABEL: func @a_list_that_grows_is_unranked
// CHECK: "tf.If"{{.*}} -> tensor<*xf32>
func.func @a_list_that_grows_is_unranked(%p: tensor<i1>, %rows: tensor<2x3xf32>, %item: tensor<3xf32>) -> tensor<i32> {
  %shape = arith.constant dense<3> : tensor<1xi32>
  %0 = "tf.TensorListFromTensor"(%rows, %shape) : (tensor<2x3xf32>, tensor<1xi32>) -> !list
  %1 = "tf.If"(%p, %0, %item) {then_branch = @push, else_branch = @keep, is_stateless = true} : (tensor<i1>, !list, tensor<3xf32>) -> !list
  %2 = "tf.TensorListLength"(%1) : (!list) -> tensor<i32>
  return %2 : tensor<i32>
}

// CHECK-LABEL: func private @push(%arg0: tensor<*xf32>, %arg1: tensor<3xf32>) -> tensor<*xf32>
func.func private @push(%list: !list, %item: tensor<3xf32>) -> !list {
  %0 = "tf.TensorListPushBack"(%list, %item) : (!list, tensor<3xf32>) -> !list
  return %0 : !list
}

// CHECK-LABEL: func private @keep(%arg0: tensor<*xf32>, %arg1: tensor<3xf32>) -> tensor<*xf32>
func.func private @keep(%list: !list, %item: tensor<3xf32>) -> !list {
  return %list : !list
}

// -----
// PASSES: lower-lists
// ERROR: has no dense form: it reaches node 'Consume'

func.func @unsupported(%rows: tensor<2xf32>, %shape: tensor<0xi32>) {
  %0 = "tf.TensorListFromTensor"(%rows, %shape) : (tensor<2xf32>, tensor<0xi32>) -> tensor<!tf_type.variant<tensor<f32>>>
  "tf.Consume"(%0) : (tensor<!tf_type.variant<tensor<f32>>>) -> ()
  return
}

// -----
// PASSES: lower-lists-pass-through

// CHECK-LABEL: func @unsupported
// CHECK-NEXT: "tf.TensorListFromTensor"{{.*}}!tf_type.variant<tensor<f32>>>
// CHECK-NEXT: "tf.Consume"
func.func @unsupported(%rows: tensor<2xf32>, %shape: tensor<0xi32>) {
  %0 = "tf.TensorListFromTensor"(%rows, %shape) : (tensor<2xf32>, tensor<0xi32>) -> tensor<!tf_type.variant<tensor<f32>>>
  "tf.Consume"(%0) : (tensor<!tf_type.variant<tensor<f32>>>) -> ()
  return
}
