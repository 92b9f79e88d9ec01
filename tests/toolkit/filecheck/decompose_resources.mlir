// PASSES: decompose-resources
// TENSORFLOW: func.func(tf-device-decompose-resource-ops)

!typed = tensor<*x!tf_type.resource<tensor<2x8xi32>>>
!untyped = tensor<*x!tf_type.resource>

// CHECK-LABEL: func @assign_sub
// CHECK-NEXT: %[[OLD:.*]] = "tf.ReadVariableOp"(%arg0) {{.*}} -> tensor<2x8xi32>
// CHECK-NEXT: %[[NEW:.*]] = "tf.Sub"(%[[OLD]], %arg1)
// CHECK-NEXT: "tf.AssignVariableOp"(%arg0, %[[NEW]])
// CHECK-NEXT: %[[SEEN:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT: return %[[SEEN]]
func.func @assign_sub(%v: !typed, %x: tensor<2x8xi32>) -> tensor<2x8xi32> {
  "tf.AssignSubVariableOp"(%v, %x) : (!typed, tensor<2x8xi32>) -> ()
  %0 = "tf.ReadVariableOp"(%v) : (!typed) -> tensor<2x8xi32>
  return %0 : tensor<2x8xi32>
}

// CHECK-LABEL: func @assign_add_without_a_recorded_type
// CHECK-NEXT: %[[OLD:.*]] = "tf.ReadVariableOp"(%arg0) {{.*}} -> tensor<*xf32>
// CHECK-NEXT: %[[NEW:.*]] = "tf.AddV2"(%[[OLD]], %arg1)
// CHECK-NEXT: "tf.AssignVariableOp"(%arg0, %[[NEW]])
// CHECK-NEXT: return
func.func @assign_add_without_a_recorded_type(%v: !untyped, %x: tensor<f32>) {
  "tf.AssignAddVariableOp"(%v, %x) : (!untyped, tensor<f32>) -> ()
  return
}

// CHECK-LABEL: func @gradient_descent
// CHECK-DAG: %[[OLD:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-DAG: %[[STEP:.*]] = "tf.Mul"(%arg{{[12]}}, %arg{{[12]}})
// CHECK: %[[NEW:.*]] = "tf.Sub"(%[[OLD]], %[[STEP]])
// CHECK-NEXT: "tf.AssignVariableOp"(%arg0, %[[NEW]])
func.func @gradient_descent(%v: !untyped, %alpha: tensor<f32>, %delta: tensor<4xf32>) {
  "tf.ResourceApplyGradientDescent"(%v, %alpha, %delta) {use_locking = true} : (!untyped, tensor<f32>, tensor<4xf32>) -> ()
  return
}

// CHECK-LABEL: func @gather
// CHECK-DAG: %[[VALUE:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-DAG: %[[AXIS:.*]] = "tf.Const"() <{value = dense<0> : tensor<i{{32|64}}>}>
// CHECK: %[[ROWS:.*]] = "tf.GatherV2"(%[[VALUE]], %arg1, %[[AXIS]])
// CHECK-NEXT: return %[[ROWS]]
func.func @gather(%v: !typed, %indices: tensor<?xi32>) -> tensor<?x8xi32> {
  %0 = "tf.ResourceGather"(%v, %indices) : (!typed, tensor<?xi32>) -> tensor<?x8xi32>
  return %0 : tensor<?x8xi32>
}

// CHECK-LABEL: func @variable_shape
// CHECK-NEXT: %[[VALUE:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT: %[[SHAPE:.*]] = "tf.Shape"(%[[VALUE]])
// CHECK-NEXT: return %[[SHAPE]]
!dynamic = tensor<*x!tf_type.resource<tensor<?x8xi32>>>
func.func @variable_shape(%v: !dynamic) -> tensor<2xi32> {
  %0 = "tf.VariableShape"(%v) : (!dynamic) -> tensor<2xi32>
  return %0 : tensor<2xi32>
}

// CHECK-LABEL: func @scatter
// CHECK: %[[OLD:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK: %[[ADDED:.*]] = "tf.TensorScatterAdd"(%[[OLD]], %{{.*}}, %arg2)
// CHECK-NEXT: "tf.AssignVariableOp"(%arg0, %[[ADDED]])
// CHECK: %[[UPDATED:.*]] = "tf.TensorScatterUpdate"
// CHECK-NEXT: "tf.AssignVariableOp"(%arg0, %[[UPDATED]])
// CHECK-NEXT: "tf.ResourceScatterMul"
func.func @scatter(%v: !typed, %indices: tensor<1xi32>, %rows: tensor<1x8xi32>) {
  "tf.ResourceScatterAdd"(%v, %indices, %rows) : (!typed, tensor<1xi32>, tensor<1x8xi32>) -> ()
  "tf.ResourceScatterUpdate"(%v, %indices, %rows) : (!typed, tensor<1xi32>, tensor<1x8xi32>) -> ()
  "tf.ResourceScatterMul"(%v, %indices, %rows) : (!typed, tensor<1xi32>, tensor<1x8xi32>) -> ()
  return
}

// -----
// PASSES: decompose-resources-in-clusters
// TENSORFLOW: tf-device-decompose-resource-ops-in-cluster

!handle = tensor<*x!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @only_in_clusters
// CHECK-NEXT: "tf.AssignAddVariableOp"
// CHECK-NEXT: "tf_device.cluster"
// CHECK-NEXT: "tf.ReadVariableOp"
// CHECK-NEXT: "tf.Sub"
// CHECK-NEXT: "tf.AssignVariableOp"
func.func @only_in_clusters(%v: !handle, %x: tensor<f32>) {
  "tf.AssignAddVariableOp"(%v, %x) : (!handle, tensor<f32>) -> ()
  "tf_device.cluster"() ({
    "tf.AssignSubVariableOp"(%v, %x) : (!handle, tensor<f32>) -> ()
    "tf.StatefulPartitionedCall"(%v, %x) {f = @reached, config = "", config_proto = "", executor_type = ""} : (!handle, tensor<f32>) -> ()
    tf_device.return
  }) : () -> ()
  func.call @not_reached(%v, %x) : (!handle, tensor<f32>) -> ()
  return
}

// CHECK-LABEL: func private @reached
// CHECK-NEXT: "tf.ReadVariableOp"
// CHECK-NEXT: "tf.AddV2"
// CHECK-NEXT: "tf.AssignVariableOp"
func.func private @reached(%v: !handle, %x: tensor<f32>) {
  "tf.AssignAddVariableOp"(%v, %x) : (!handle, tensor<f32>) -> ()
  return
}

// CHECK-LABEL: func private @not_reached
// CHECK-NEXT: "tf.AssignAddVariableOp"
func.func private @not_reached(%v: !handle, %x: tensor<f32>) {
  "tf.AssignAddVariableOp"(%v, %x) : (!handle, tensor<f32>) -> ()
  return
}

// -----
// PASSES: decompose-resources,lift-variables,fold

!handle = tensor<*x!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @five_minus_one
// CHECK: %[[FOUR:.*]] = "tf.Const"() <{value = dense<4.000000e+00>
// CHECK: "tf.AssignVariableOp"(%arg0, %[[FOUR]])
func.func @five_minus_one(%v: !handle) {
  %five = arith.constant dense<5.0> : tensor<f32>
  %one = arith.constant dense<1.0> : tensor<f32>
  "tf.AssignVariableOp"(%v, %five) : (!handle, tensor<f32>) -> ()
  "tf.AssignSubVariableOp"(%v, %one) : (!handle, tensor<f32>) -> ()
  return
}

// CHECK-LABEL: func @keras_momentum
// CHECK-DAG: %[[A:.*]] = "tf.Const"() <{value = dense<2.{{5000000|4999998}}{{[0-9]*}}e-01>
// CHECK-DAG: %[[V:.*]] = "tf.Const"() <{value = dense<1.250000e+00>
// CHECK-DAG: "tf.AssignVariableOp"(%arg1, %[[A]])
// CHECK-DAG: "tf.AssignVariableOp"(%arg0, %[[V]])
func.func @keras_momentum(%v: !handle, %a: !handle) {
  %one = arith.constant dense<1.0> : tensor<f32>
  %half = arith.constant dense<0.5> : tensor<f32>
  %momentum = arith.constant dense<0.9> : tensor<f32>
  %gradient = arith.constant dense<2.0> : tensor<f32>
  %rate = arith.constant dense<0.1> : tensor<f32>
  "tf.AssignVariableOp"(%v, %one) : (!handle, tensor<f32>) -> ()
  "tf.AssignVariableOp"(%a, %half) : (!handle, tensor<f32>) -> ()
  "tf.ResourceApplyKerasMomentum"(%v, %a, %rate, %gradient, %momentum) : (!handle, !handle, tensor<f32>, tensor<f32>, tensor<f32>) -> ()
  return
}
